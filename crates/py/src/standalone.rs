//! Networks that a user fits to observations from anywhere.

use std::sync::{Mutex, PoisonError};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::{self, Floats};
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
        let (observations, model) = (leaves::to_batch(rows, &of)?, unlocked(&mut self.0));
        py.detach(|| model.fit(&observations, epochs)).or_raise()
    }

    fn score<'py>(
        &mut self,
        py: Python<'py>,
        rows: usize,
        of: Leaves<'_>,
    ) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_vec(
            py,
            unlocked(&mut self.0).score(&leaves::to_batch(rows, &of)?).or_raise()?,
        ))
    }
}

#[pyclass(module = "rollick._core")]
pub struct Regressor(Mutex<rollick::Regressor>);

#[pymethods]
impl Regressor {
    #[new]
    fn new(space: &Bound<'_, PyAny>, settings: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (space, config) = (convert::deserialize(space)?, convert::deserialize(settings)?);
        Ok(Self(Mutex::new(rollick::Regressor::new(space, &config).or_raise()?)))
    }

    fn fit(
        &mut self,
        py: Python<'_>,
        rows: usize,
        of: Leaves<'_>,
        to: PyReadonlyArray1<'_, f32>,
        epochs: usize,
    ) -> PyResult<f64> {
        let (observations, targets) = (leaves::to_batch(rows, &of)?, to.as_slice()?.to_vec());
        let model = unlocked(&mut self.0);
        py.detach(|| model.fit(&observations, &targets, epochs)).or_raise()
    }

    fn predict<'py>(
        &mut self,
        py: Python<'py>,
        rows: usize,
        of: Leaves<'_>,
    ) -> PyResult<Floats<'py>> {
        let observations = leaves::to_batch(rows, &of)?;
        Ok(PyArray1::from_vec(py, unlocked(&mut self.0).predict(&observations).or_raise()?))
    }
}

fn unlocked<T>(model: &mut Mutex<T>) -> &mut T {
    model.get_mut().unwrap_or_else(PoisonError::into_inner)
}
