//! Observations cross the boundary as one flat array for each leaf.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use rollick::env::{Batch, Values, View};

pub type Leaves<'py> = Vec<Bound<'py, PyAny>>;

pub fn of<'py>(py: Python<'py>, view: View<'_>) -> Leaves<'py> {
    let arrays = view.batch.leaves().iter().enumerate().map(|(leaf, values)| match values {
        Values::Bytes(_) => PyArray1::from_slice(py, view.bytes(leaf)).into_any(),
        Values::Floats(_) => PyArray1::from_slice(py, view.floats(leaf)).into_any(),
    });
    arrays.collect()
}

pub fn to_batch(rows: usize, leaves: &Leaves<'_>) -> PyResult<Batch> {
    let leaves = leaves.iter().map(|leaf| match leaf.cast::<PyArray1<f32>>() {
        Ok(floats) => Ok(Values::Floats(floats.to_vec()?)),
        Err(_) => Ok(Values::Bytes(leaf.cast::<PyArray1<u8>>()?.to_vec()?)),
    });
    Ok(Batch::from_leaves(rows, leaves.collect::<PyResult<_>>()?))
}
