//! `rollick._core`: glue between the Python package and the library. `_core.pyi` describes it.

mod convert;
mod copies;
mod environments;
mod errors;
mod leaves;
mod native;
mod novelty;
mod policy;
mod saved;
mod settings;
mod trainer;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    use crate::environments::PythonEnvironments;
    #[pymodule_export]
    use crate::{
        native::{NativeEnv, native_envs},
        novelty::Novelty,
        policy::{Policy, Random},
        saved::Saved,
        settings::{Settings, config_keys},
        trainer::Trainer,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>, environments: Py<PyAny>) -> u8 {
        py.detach(|| rollick_cli::run(arguments, &mut PythonEnvironments(environments)))
    }
}
