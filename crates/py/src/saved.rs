//! A policy file or a checkpoint.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::errors::OrRaise;
use crate::policy::Policy;
use crate::settings::Settings;

#[pyclass(module = "rollick._core", frozen)]
pub struct Saved(pub rollick::Saved);

#[pymethods]
impl Saved {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        rollick::Saved::fullest_at(&path).map(Self).or_raise()
    }

    fn policy(&self) -> PyResult<Policy> {
        self.0.policy().map(Policy).or_raise()
    }

    #[getter]
    fn is_checkpoint(&self) -> bool {
        self.0.is_checkpoint()
    }

    #[getter]
    fn steps(&self) -> PyResult<u64> {
        self.0.steps().or_raise()
    }

    #[getter]
    fn notes(&self) -> Vec<u8> {
        self.0.notes()
    }

    fn settings(&self) -> PyResult<Option<Settings>> {
        let config = self.0.is_checkpoint().then(|| self.0.config()).transpose().or_raise()?;
        Ok(config.map(|config| Settings((&config).into())))
    }

    fn copy_to(&self, path: PathBuf, replay: bool) -> PyResult<()> {
        self.0.copy_to(&path, replay).or_raise()
    }
}
