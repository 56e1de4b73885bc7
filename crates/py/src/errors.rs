//! Errors crossing the boundary, in both directions.

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rollick::Error;

pyo3::import_exception!(rollick.errors, ConfigError);
pyo3::import_exception!(rollick.errors, TrainingError);

/// A Python exception on its way through the library. It displays with its traceback, which is all
/// that the command line can show of it.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Raised {
    exception: PyErr,
    text: String,
}

impl Raised {
    pub fn new(py: Python<'_>, exception: PyErr) -> Self {
        let text = if exception.is_instance_of::<TrainingError>(py) {
            exception.value(py).to_string()
        } else {
            let traceback = exception.traceback(py).and_then(|traceback| traceback.format().ok());
            format!(
                "the environment raised an exception\n{}{exception}",
                traceback.unwrap_or_default()
            )
        };
        Self { exception, text }
    }
}

pub fn from_python(py: Python<'_>, exception: PyErr) -> Error {
    if exception.is_instance_of::<ConfigError>(py) {
        Error::Input(exception.value(py).to_string())
    } else {
        Error::Environment(Box::new(Raised::new(py, exception)))
    }
}

/// Like [`from_python`], for an exception that is not an environment's.
pub fn from_tool(py: Python<'_>, exception: PyErr) -> Error {
    if exception.is_instance_of::<ConfigError>(py) || exception.is_instance_of::<TrainingError>(py)
    {
        from_python(py, exception)
    } else {
        Error::Training(exception.to_string())
    }
}

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Environment(cause) => match cause.downcast::<Raised>() {
            Ok(raised) => raised.exception,
            Err(other) => TrainingError::new_err(other.to_string()),
        },
        Error::Write { .. } => PyOSError::new_err(error.to_string()),
        _ if error.is_bad_input() => ConfigError::new_err(error.to_string()),
        _ => TrainingError::new_err(error.to_string()),
    }
}

/// The library's results as Python's.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for rollick::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}
