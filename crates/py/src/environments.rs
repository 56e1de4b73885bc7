//! Environments from `rollick._envs.Environments`, or native ones where that answers `None`.

use pyo3::prelude::*;
use rollick::config::{EnvConfig, Source};
use rollick::env::{Spaces, VectorEnv};
use rollick::{Config, Environments, NativeEnvironments, Purpose, Result};

use crate::copies::PythonCopies;
use crate::{convert, errors};

pub struct PythonEnvironments(pub Py<PyAny>);

impl PythonEnvironments {
    fn ask<T>(&self, question: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| {
            question(self.0.bind(py)).map_err(|exception| errors::from_python(py, exception))
        })
    }
}

/// Whether the native side makes this environment, or explains why it cannot be made.
fn is_native(config: &EnvConfig) -> bool {
    config.native().is_some() || matches!(config.source, Source::Native | Source::Given)
}

impl Environments for PythonEnvironments {
    fn spaces(&mut self, config: &EnvConfig) -> Result<Spaces> {
        let spaces = self.ask(|python| {
            let spaces = python.call_method1(
                "spaces",
                (convert::serialize(python.py(), config)?, is_native(config), config.task),
            )?;
            (!spaces.is_none()).then(|| convert::deserialize(&spaces)).transpose()
        });
        spaces?.map_or_else(|| NativeEnvironments.spaces(config), Ok)
    }

    fn make(&mut self, config: &Config, purpose: Purpose) -> Result<Box<dyn VectorEnv>> {
        let copies = self.ask(|python| {
            let method = match purpose {
                Purpose::Training => "for_training",
                Purpose::Filming => "for_filming",
                _ => "for_evaluation",
            };
            let copies = python.call_method1(
                method,
                (convert::serialize(python.py(), config)?, is_native(&config.env), config.env.task),
            )?;
            (!copies.is_none()).then(|| PythonCopies::new(&copies)).transpose()
        });
        match copies? {
            Some(copies) => Ok(Box::new(copies)),
            None => NativeEnvironments.make(config, purpose),
        }
    }
}
