//! Plain Python data as TOML values and back, so that serde types need no bindings of their own.

use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBool, PyDict, PyInt, PyList};
use rollick::Metrics;
use rollick::env::{EnvError, Frame};
use serde::Serialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::errors::{self, ConfigError};

pub type Floats<'py> = Bound<'py, PyArray1<f32>>;

pub fn to_value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    if let Ok(dict) = object.cast::<PyDict>() {
        let entries = dict.iter().map(|(key, value)| Ok((key.extract()?, to_value(&value)?)));
        entries.collect::<PyResult<Table>>().map(Value::Table)
    } else if let Ok(list) = object.cast::<PyList>() {
        list.iter().map(|item| to_value(&item)).collect::<PyResult<_>>().map(Value::Array)
    } else if object.is_instance_of::<PyBool>() {
        object.extract().map(Value::Boolean)
    } else if object.is_instance_of::<PyInt>() {
        object
            .extract()
            .map(Value::Integer)
            .map_err(|_| ConfigError::new_err(format!("{object} does not fit in 64 bits")))
    } else {
        // NumPy's scalars are not instances of Python's types, but convert to them.
        let number =
            object.extract().map(Value::Integer).or_else(|_| object.extract().map(Value::Float));
        number.or_else(|_| object.extract().map(Value::String))
    }
}

pub fn from_value<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::String(text) => text.into_bound_py_any(py),
        Value::Integer(integer) => integer.into_bound_py_any(py),
        Value::Float(float) => float.into_bound_py_any(py),
        Value::Boolean(boolean) => boolean.into_bound_py_any(py),
        Value::Datetime(moment) => moment.to_string().into_bound_py_any(py),
        Value::Array(items) => items
            .iter()
            .map(|item| from_value(py, item))
            .collect::<PyResult<Vec<_>>>()?
            .into_bound_py_any(py),
        Value::Table(table) => {
            let dict = PyDict::new(py);
            table.iter().try_for_each(|(key, value)| dict.set_item(key, from_value(py, value)?))?;
            Ok(dict.into_any())
        }
    }
}

pub fn row<'py>(py: Python<'py>, metrics: &Metrics) -> PyResult<Bound<'py, PyDict>> {
    let row = PyDict::new(py);
    row.set_item("step", metrics.step)?;
    metrics.iter().try_for_each(|(key, value)| row.set_item(key, value))?;
    Ok(row)
}

/// From a call that returns the width, the pixels, and the seconds for which to show them.
pub fn frame(py: Python<'_>, picture: PyResult<Bound<'_, PyAny>>) -> Result<Frame, EnvError> {
    let parts: PyResult<(usize, PyBackedBytes, f64)> = picture.and_then(|own| own.extract());
    let (width, bytes, seconds) = parts.map_err(|exception| errors::from_python(py, exception))?;
    Ok(Frame { width, pixels: bytes.as_chunks().0.to_vec(), seconds })
}

pub fn deserialize<T: DeserializeOwned>(object: &Bound<'_, PyAny>) -> PyResult<T> {
    to_value(object)?
        .try_into()
        .map_err(|error: toml::de::Error| ConfigError::new_err(error.to_string()))
}

pub fn serialize<'py>(py: Python<'py>, data: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    from_value(py, &Value::try_from(data).expect("configs and spaces have a TOML form"))
}
