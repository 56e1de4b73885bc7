//! The running statistics of wrappers cross the boundary as a dict of arrays of doubles.

use std::collections::BTreeMap;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rollick::{State, StateError};

use crate::errors::ConfigError;

pub fn from_python(arrays: &Bound<'_, PyAny>) -> PyResult<State<'static>> {
    let mut state = State::default();
    for (name, array) in arrays.extract::<BTreeMap<String, PyReadonlyArrayDyn<'_, f64>>>()? {
        state.put_shaped(&name, array.shape(), Vec::from_iter(array.as_array().iter().copied()));
    }
    Ok(state)
}

pub fn to_python<'py>(py: Python<'py>, state: &State<'_>) -> PyResult<Bound<'py, PyDict>> {
    let (arrays, damaged) =
        (PyDict::new(py), |error: StateError| ConfigError::new_err(error.to_string()));
    for name in state.names() {
        let numbers = PyArray1::from_vec(py, state.get::<f64>(name).map_err(damaged)?);
        arrays.set_item(name, numbers.reshape(state.shape_of::<f64>(name).map_err(damaged)?)?)?;
    }
    Ok(arrays)
}
