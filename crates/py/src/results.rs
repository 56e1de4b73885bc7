//! Logged metrics, and statistics of scores.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rollick_report::{Estimate, Log, Statistic};

use crate::errors::{ConfigError, OrRaise};

#[pyfunction]
pub fn read_metrics(py: Python<'_>, run: PathBuf) -> PyResult<Bound<'_, PyDict>> {
    let (Log { steps, columns }, table) = (Log::read(&run).or_raise()?, PyDict::new(py));
    table.set_item("step", PyArray1::from_iter(py, steps.into_iter().map(|step| step as i64)))?;
    columns
        .into_iter()
        .try_for_each(|(key, values)| table.set_item(key, values.into_pyarray(py)))?;
    Ok(table)
}

#[pyfunction]
pub fn estimate(scores: Vec<f64>, statistic: &str) -> PyResult<(f64, Option<[f64; 2]>)> {
    let statistic = match statistic.to_lowercase().as_str() {
        "iqm" => Statistic::InterquartileMean,
        "mean" => Statistic::Mean,
        "median" => Statistic::Median,
        _ => {
            let problem = format!("statistic must be iqm, mean or median, not {statistic:?}");
            return Err(ConfigError::new_err(problem));
        }
    };
    let Estimate { value, interval } = statistic.estimate(&scores).or_raise()?;
    Ok((value, interval))
}
