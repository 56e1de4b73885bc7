//! What native and compiled environments share when Gymnasium drives one copy.

use numpy::PyArray1;
use pyo3::prelude::*;
use rollick::env::{Frame, Space};

use crate::errors::ConfigError;

/// The width and the flat pixels.
pub type Picture<'py> = (usize, Bound<'py, PyArray1<u8>>);

pub fn picture<'py>(py: Python<'py>, frame: &Frame) -> Picture<'py> {
    (frame.width, PyArray1::from_slice(py, frame.pixels.as_flattened()))
}

pub fn ensure_action_fits(space: &Space, action: &[f32]) -> PyResult<()> {
    if action.len() != space.size() || !space.admits(action) {
        return Err(ConfigError::new_err(format!("the action {action:?} is outside {space}")));
    }
    Ok(())
}
