//! A run as declared and measured, before any memory is allocated.

use std::fmt;
use std::sync::Arc;

use rollick_graph::{Blueprint, Cpu};
use sysinfo::{MemoryRefreshKind, System};

use super::hardware::Hardware;
use super::inheritance::{Forebear, Inheritance};
use super::{Learner, variables};
use crate::config::Family;
use crate::experience::spaces_of_tasks;
use crate::imitation::Dataset;
use crate::network::{Builder, Initializer, Network, Scene, Senses};
use crate::off_policy::Teacher;
use crate::policy::{PolicyDesign, PolicySpec};
use crate::{Config, Environments, Error, Result};

/// A guess at one copy's own state and counters, besides its observations.
const BYTES_IN_A_COPY: u128 = 160;

/// A run that is known to be consistent and to fit in memory. It displays as a summary.
pub struct Design {
    pub(super) config: Config,
    pub(super) hardware: Hardware,
    pub(super) blueprint: Blueprint,
    pub(super) network: Arc<dyn Network>,
    pub(super) initializers: Vec<Initializer>,
    pub(super) inheritance: Option<Inheritance>,
    pub(super) learner: Box<dyn Learner>,
    pub(super) policy: PolicyDesign,
}

impl Design {
    /// Checks `config` against the environment's spaces and the machine's memory.
    /// It also settles what the config leaves to be chosen from the spaces.
    pub fn new(mut config: Config, environments: &mut dyn Environments) -> Result<Self> {
        let forebear = Forebear::of(&mut config)?;
        let mut design = Self::declare(config, environments)?;
        design.inheritance = forebear.map(|forebear| forebear.bequeath(&design)).transpose()?;
        design.learner.teacher().map_or(Ok(()), Teacher::load)?;
        design.learner.dataset().map_or(Ok(()), Dataset::load)?;
        Ok(design)
    }

    /// Reads no file, so that a saved run opens whatever has become of the files that it names.
    pub(super) fn declare(mut config: Config, environments: &mut dyn Environments) -> Result<Self> {
        config.validate()?;
        let hardware = Hardware::find(&config)?;
        let spaces = spaces_of_tasks(environments, &config.env)?;
        spaces.observation.validate("obs").map_err(Error::Input)?;
        let demands = config.algo.demands();
        config.network.settle(&spaces.observation, &demands)?;
        config.noise.settle(demands.noise, config.algo.name())?;
        let scene = Scene::of(&spaces.observation, &config.network);
        config.bonus.settle(scene, config.algo.family() == Family::OnPolicy);
        config.regularizer.settle(&config.env);
        config.advice.iter_mut().for_each(|advice| advice.settle(scene));

        let (mut blueprint, spec) = (Blueprint::default(), PolicySpec::new(&config, spaces));
        let mut builder = Builder::new(&mut blueprint);
        let (network, learner) = config.algo.declare(&config, &spec, &mut builder)?;
        let (initializers, policy) = (builder.initializers, PolicyDesign::new(spec)?);
        let design = Self {
            config,
            hardware,
            blueprint,
            network,
            initializers,
            inheritance: None,
            learner,
            policy,
        };

        let sizes =
            "env.n_envs, algo.n_steps, algo.buffer_size or the sizes under [network] or [bonus]";
        ensure_fits(design.planned_bytes(), sizes).map(|()| design)
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The number of trained weights.
    pub fn parameter_count(&self) -> usize {
        variables::weights(&self.blueprint).iter().map(|(_, weight)| weight.shape().size()).sum()
    }

    /// The most memory that training will hold, apart from what a Python environment does.
    pub fn planned_bytes(&self) -> u128 {
        let Senses { input, spaces, .. } = self.network.senses();
        let numbers_in_a_copy =
            4 * input.size() + self.network.noise_width() + spaces.action.size();
        let copies =
            self.config.env.n_envs as u128 * (BYTES_IN_A_COPY + 4 * numbers_in_a_copy as u128);
        // Saving holds the weights and Adam's two moments twice over.
        let saving = 2 * 3 * 4 * self.parameter_count() as u128;

        Cpu::planned_bytes(&self.blueprint, self.config.thread_count())
            + Cpu::planned_bytes(&self.policy.blueprint, 1)
            + self.learner.host_bytes()
            + copies
            + saving
    }
}

impl fmt::Display for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "observations: {}", self.network.senses().spaces.observation)?;
        self.network.senses().describe_images().try_for_each(|image| writeln!(f, "{image}"))?;
        writeln!(f, "actions: {}", self.network.senses().spaces.action)?;
        for (name, variable) in variables::weights(&self.blueprint) {
            writeln!(f, "{name}: {}", variable.shape())?;
        }
        writeln!(f, "parameters: {}", self.parameter_count())?;
        writeln!(f, "planned memory: {}", Bytes(self.planned_bytes()))?;
        self.hardware.fmt(f)
    }
}

/// Refuses a plan that is larger than the machine's memory, and says what to lower.
pub fn ensure_fits(bytes: u128, sizes: &str) -> Result<()> {
    match machine_memory() {
        Some(limit) if bytes > limit => Err(Error::Input(format!(
            "this run needs {} of memory, and the machine has {}; lower {sizes}",
            Bytes(bytes),
            Bytes(limit),
        ))),
        _ => Ok(()),
    }
}

/// The machine's memory, or its container's share if that is less.
fn machine_memory() -> Option<u128> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let total = Some(system.total_memory()).filter(|&total| total > 0)?;
    Some(system.cgroup_limits().map_or(total, |limits| limits.total_memory.min(total)).into())
}

pub(super) struct Bytes(pub u128);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 as f64 / f64::from(1 << 20) {
            mebibytes if mebibytes < 1_024.0 => write!(f, "{mebibytes:.1} MiB"),
            mebibytes => write!(f, "{:.1} GiB", mebibytes / 1_024.0),
        }
    }
}
