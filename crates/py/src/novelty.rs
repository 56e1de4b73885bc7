//! Random network distillation on observations from anywhere.

use std::sync::{Mutex, PoisonError};

use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert;
use crate::errors::OrRaise;
use crate::leaves::{self, Leaves};
use crate::settings::Settings;

/// The lock is never contended: a Python class must be `Sync`, and an executor is only `Send`.
#[pyclass(module = "rollick._core")]
pub struct Novelty(Mutex<rollick::Novelty>);

#[pymethods]
impl Novelty {
    #[new]
    fn new(space: &Bound<'_, PyAny>, settings: &Settings) -> PyResult<Self> {
        let (space, config) = (convert::deserialize(space)?, settings.0.resolve().or_raise()?);
        Ok(Self(Mutex::new(rollick::Novelty::new(space, &config).or_raise()?)))
    }

    fn fit(&mut self, py: Python<'_>, rows: usize, of: Leaves<'_>, epochs: usize) -> PyResult<f64> {
        let (observations, model) = (leaves::to_batch(rows, &of)?, self.model());
        py.detach(|| model.fit(&observations, epochs)).or_raise()
    }

    fn score<'py>(
        &mut self,
        py: Python<'py>,
        rows: usize,
        of: Leaves<'_>,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        Ok(PyArray1::from_vec(py, self.model().score(&leaves::to_batch(rows, &of)?).or_raise()?))
    }
}

impl Novelty {
    fn model(&mut self) -> &mut rollick::Novelty {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}
