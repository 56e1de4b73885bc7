//! Finds the device that a config asks for, and puts its faults into words.

use std::fmt;

use rollick_graph::{Blueprint, Cpu, Executor, Fault, SimdLevel};

use crate::config::{Config, Device, Precision};
use crate::machine::Bytes;
use crate::settings::check;
use crate::{Error, Result};

#[cfg(feature = "gpu")]
use rollick_graph::{Adapter, Gpu};

const SMALLER: &str =
    "lower algo.batch_size, algo.n_steps, env.n_envs or the sizes under [network]";

#[derive(Clone, Copy)]
pub enum Hardware {
    Cores(usize, SimdLevel),
    #[cfg(feature = "gpu")]
    Gpu(&'static Adapter),
}

impl Hardware {
    pub fn find(config: &Config) -> Result<Self> {
        let refuse =
            |why| Error::setting("precision", format_args!("is bfloat16, {why}; use float32"));
        match (&config.device, config.precision) {
            (Device::Cpu, Precision::Float32) => {
                Ok(Self::Cores(config.thread_count(), SimdLevel::best()))
            }
            (Device::Cpu, Precision::BFloat16) => SimdLevel::bfloat16()
                .map(|level| Self::Cores(config.thread_count(), level))
                .ok_or_else(|| refuse("but this processor lacks AVX-512 BF16")),
            (_, Precision::BFloat16) => Err(refuse("which only the CPU executor has")),
            (device, _) => Self::gpu(device).map_err(|reason| {
                Error::setting("device", format_args!("is {device}, but {reason}, or use cpu"))
            }),
        }
    }

    pub fn executor(self, blueprint: &Blueprint) -> Result<Box<dyn Executor>> {
        Ok(match self {
            Self::Cores(threads, level) => {
                let cpu = Cpu::with_level(blueprint, threads, level);
                let problem = "has no effect: no layer has multiples of 32 inputs and outputs";
                check::that(cpu.uses_bfloat16() == level.is_bfloat16(), "precision", problem)?;
                Box::new(cpu)
            }
            #[cfg(feature = "gpu")]
            Self::Gpu(adapter) => Box::new(Gpu::new(blueprint, adapter).map_err(explain)?),
        })
    }

    #[cfg(not(feature = "gpu"))]
    fn gpu(_: &Device) -> Result<Self, String> {
        Err("this build has no GPU executor; build it with `cargo install --path crates/cli \
             --features gpu` or `pip install . -C maturin.build-args=--features=gpu`"
            .into())
    }

    #[cfg(feature = "gpu")]
    fn gpu(device: &Device) -> Result<Self, String> {
        let suits = |adapter: &&Adapter| match device {
            Device::NamedGpu(name) => adapter.name().to_lowercase().contains(&name.to_lowercase()),
            _ => !adapter.is_software(),
        };
        Adapter::all().iter().find(suits).map(Self::Gpu).ok_or_else(|| {
            let install = "install your card's Vulkan, Metal or Direct3D 12 driver";
            let names: Vec<_> = Adapter::all().iter().map(Adapter::name).collect();
            match device {
                _ if names.is_empty() => format!("no GPU was found; {install}"),
                Device::NamedGpu(_) => format!("no adapter has that name; name one of {names:?}"),
                _ => format!(
                    "the only adapters are software, which is slow: {names:?}; {install}, ask for \
                     one as gpu:NAME"
                ),
            }
        })
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cores(threads, level) => {
                write!(f, "processor: {}, threads: {threads}", level.name())
            }
            #[cfg(feature = "gpu")]
            Self::Gpu(adapter) => write!(f, "GPU: {}", adapter.name()),
        }
    }
}

/// Refuses an executor whose device has failed, since all that it gives is zeros.
pub fn ensure_working(executor: &dyn Executor) -> Result<()> {
    executor.fault().map_or(Ok(()), |fault| Err(explain(fault)))
}

fn explain(fault: Fault) -> Error {
    let problem = match fault {
        Fault::OutOfMemory => format!("the GPU ran out of memory; free some, {SMALLER}"),
        Fault::TooLarge { bytes, limit } => {
            let [bytes, limit] = [bytes, limit].map(|size| Bytes(size.into()));
            format!("this run needs an array of {bytes}, and the GPU allows {limit}; {SMALLER}")
        }
        Fault::Driver(reason) => format!("the GPU failed: {reason}; update its driver"),
    };
    Error::Training(format!("{problem}, or set device to cpu. Any earlier checkpoint is kept"))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use rollick_graph::{Column, Group, Norm, Optimizer, Program, Rows, Values, Variable};

    use super::*;
    use crate::{Agent, NativeEnvironments, Settings};

    struct Exhausted;

    impl Executor for Exhausted {
        fn fault(&self) -> Option<Fault> {
            Some(Fault::OutOfMemory)
        }
        fn read(&self, _: Variable, values: &mut [f32]) {
            values.fill(0.0);
        }
        fn read_rows(&self, _: Column, _: usize, values: &mut [f32]) {
            values.fill(0.0);
        }
        fn descend(&mut self, _: Optimizer, _: f64) -> Norm {
            Norm::known(0.0)
        }
        fn operation_times(&self) -> Vec<(&'static str, Duration)> {
            Vec::new()
        }
        fn write(&mut self, _: Variable, _: &[f32]) {}
        fn write_rows(&mut self, _: Column, _: usize, _: Values<'_>) {}
        fn run(&mut self, _: Program, _: Rows<'_>) {}
        fn blend(&mut self, _: Group, _: Group, _: f32) {}
        fn time_operations(&mut self, _: bool) {}
    }

    #[test]
    fn a_device_that_runs_out_of_memory_leaves_the_last_checkpoint() {
        let text = "env.id = 'CartPole-v1'\nalgo.n_steps = 64\ncheckpoint.every_steps = 1";
        let config = Settings::from_toml(text, "").unwrap().resolve().unwrap();
        let mut agent = Agent::new(config, &mut NativeEnvironments).unwrap();
        let folder = tempfile::tempdir().unwrap();
        agent.record_to(&folder).unwrap();
        agent.update().unwrap();

        let files = || {
            [crate::run::folder::CHECKPOINT, crate::policy::POLICY]
                .map(|name| fs::read(folder.path().join(name)).unwrap())
        };
        let before = files();
        agent.executor = Box::new(Exhausted);
        for outcome in [agent.update(), agent.checkpoint()] {
            assert!(outcome.unwrap_err().to_string().contains("ran out of memory"));
        }
        assert!(files() == before);
        assert!(agent.policy().parameters().any(|(.., values)| values.iter().any(|&x| x != 0.0)));
    }
}
