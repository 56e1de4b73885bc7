//! Environments from `rollick._envs.Environments`, or native ones where that answers `None`.

use pyo3::prelude::*;
use rollick::config::{EnvConfig, Source};
use rollick::env::{Spaces, VectorEnv};
use rollick::network::{Module, ModuleRequest};
use rollick::{Config, Environments, NativeEnvironments, Purpose, Result, Tracker};

use crate::compiled::Compiled;
use crate::copies::PythonCopies;
use crate::function::Translated;
use crate::interruptible::Interruptible;
use crate::{convert, errors};

/// No setting, but the Python side needs to know it too.
const IS_FORMAT_1: &str = "is_format_1";

pub struct PythonEnvironments(pub Py<PyAny>);

/// What Python answers when it is asked for copies.
enum Made {
    Python(Box<PythonCopies>),
    Compiled(Py<Compiled>),
    Native,
}

impl PythonEnvironments {
    fn ask<T>(&self, question: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| {
            question(self.0.bind(py)).map_err(|exception| errors::from_python(py, exception))
        })
    }

    /// Calls a method that takes an `[env]` table.
    fn ask_about<T>(
        &self,
        method: &str,
        config: &EnvConfig,
        read: impl FnOnce(Bound<'_, PyAny>) -> PyResult<T>,
    ) -> Result<T> {
        self.ask(|python| {
            let env = convert::serialize(python.py(), config)?;
            env.set_item(IS_FORMAT_1, config.is_format_1)?;
            read(python.call_method1(method, (env, is_native(config), config.task))?)
        })
    }
}

/// Whether the native side makes this environment, or explains why it cannot be made.
fn is_native(config: &EnvConfig) -> bool {
    config.native().is_some()
        || config.is_library()
        || matches!(config.source, Source::Native | Source::Given)
}

impl Environments for PythonEnvironments {
    fn spaces(&mut self, config: &EnvConfig) -> Result<Spaces> {
        let spaces = self.ask_about("spaces", config, |spaces| {
            (!spaces.is_none()).then(|| convert::deserialize(&spaces)).transpose()
        });
        spaces?.map_or_else(|| NativeEnvironments.spaces(config), Ok)
    }

    fn agents(&mut self, config: &EnvConfig) -> Result<usize> {
        self.ask_about("agents", config, |agents| agents.extract())
    }

    fn make(&mut self, config: &Config, purpose: Purpose) -> Result<Box<dyn VectorEnv>> {
        let made = self.ask(|python| {
            let method = match purpose {
                Purpose::Training => "for_training",
                Purpose::Filming => "for_rendering",
                _ => "for_evaluation",
            };
            let tables = convert::serialize(python.py(), config)?;
            tables.get_item("env")?.set_item(IS_FORMAT_1, config.env.is_format_1)?;
            tables.set_item("threads", config.thread_count())?;
            let made =
                python.call_method1(method, (tables, is_native(&config.env), config.env.task))?;
            Ok(match made.cast::<Compiled>() {
                Ok(compiled) => Made::Compiled(compiled.clone().unbind()),
                Err(_) if made.is_none() => Made::Native,
                Err(_) => Made::Python(Box::new(PythonCopies::new(&made)?)),
            })
        });

        let env = match made? {
            Made::Python(copies) => return Ok(copies),
            Made::Compiled(compiled) => compiled.get().make(config, purpose)?,
            Made::Native => NativeEnvironments.make(config, purpose)?,
        };
        let is_evaluation = matches!(purpose, Purpose::Evaluation(_));
        Ok(if is_evaluation { Box::new(Interruptible::new(env)) } else { env })
    }

    fn wandb(&mut self, config: &Config) -> Result<Tracker> {
        let log = self.ask(|python| {
            Ok(python.call_method1("wandb", (convert::serialize(python.py(), config)?,))?.unbind())
        })?;
        Ok(Box::new(move |metrics| {
            Python::attach(|py| {
                let logged = convert::row(py, metrics).and_then(|row| log.call1(py, (row,)));
                logged.map(drop).map_err(|exception| errors::from_tool(py, exception))
            })
        }))
    }

    fn translate(
        &mut self,
        request: &ModuleRequest,
        seed: u64,
        may_import: bool,
    ) -> Result<Option<Module>> {
        self.ask(|python| {
            let arguments = (convert::serialize(python.py(), request)?, seed, may_import);
            let answer = python.getattr("modules")?.call_method1("translate", arguments)?;
            let answer: Option<Translated<'_>> = answer.extract()?;
            let Some((functions, trained, training, weights)) = answer else { return Ok(None) };

            let training = training.map(|json| serde_json::from_str(&json)).transpose();
            Ok(Some(Module {
                functions: functions.iter().map(|own| own.get().0.clone().into()).collect(),
                training: training
                    .map_err(|error| errors::ConfigError::new_err(error.to_string()))?,
                initial_weights: Some(weights.as_slice()?.into()),
                trained,
                seed,
            }))
        })
    }
}
