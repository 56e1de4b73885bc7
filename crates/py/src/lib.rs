//! `rollick._core`: glue between the Python package and the library. `_core.pyi` describes it.

mod compiled;
mod convert;
mod copies;
mod environments;
mod errors;
mod function;
mod host;
mod interruptible;
mod leaves;
mod native;
mod physics;
mod policy;
mod results;
mod saved;
mod settings;
mod single;
mod standalone;
mod statistics;
mod stepping;
mod trainer;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    use crate::host::PythonHost;
    #[pymodule_export]
    use crate::{
        compiled::{Compiled, CompiledCopy},
        function::Function,
        native::{NativeEnv, native_envs},
        physics::Physics,
        policy::{Policy, Random},
        results::{estimate, read_metrics},
        saved::Saved,
        settings::{Settings, config_keys},
        standalone::{Novelty, Regressor},
        stepping::{Episode, Stepper},
        trainer::{Stage, Trainer},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn names_code(env_id: &str) -> bool {
        rollick::config::EnvConfig::names_code(env_id)
    }

    #[pyfunction]
    fn is_library(env_id: &str) -> bool {
        rollick::env::is_library(env_id)
    }

    #[pyfunction]
    fn run_command(arguments: Vec<OsString>, host: &Bound<'_, PyAny>) -> PyResult<u8> {
        let (py, mut host) = (host.py(), PythonHost::new(host)?);
        Ok(py.detach(|| rollick_cli::run(arguments, &mut host)))
    }
}
