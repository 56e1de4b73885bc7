//! Settings on their way to becoming a config.

use std::path::PathBuf;

use pyo3::prelude::*;
use rollick::Recipe;

use crate::convert;
use crate::errors::{ConfigError, OrRaise};

#[pyclass(module = "rollick._core")]
pub struct Settings(pub rollick::Settings);

#[pymethods]
impl Settings {
    #[new]
    fn new() -> Self {
        Self(rollick::Settings::default())
    }

    #[staticmethod]
    fn from_file(path: PathBuf) -> PyResult<Self> {
        rollick::Settings::from_file(&path).map(Self).or_raise()
    }

    #[staticmethod]
    fn from_recipe(algo: &str, env: &str, has_policy: bool) -> PyResult<Self> {
        let recipe = Recipe::find(algo, env).ok_or_else(|| {
            let known: Vec<_> = Recipe::ALL
                .iter()
                .map(|recipe| format!("{} on {}", recipe.algo, recipe.env))
                .collect();
            ConfigError::new_err(format!(
                "there is no recipe for {algo} on {env}; there are: {}",
                known.join(", ")
            ))
        })?;
        let settings =
            if has_policy { recipe.settings_for_a_saved_policy() } else { recipe.settings() };
        settings.map(Self).or_raise()
    }

    fn set(&mut self, key: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.set(key, convert::to_value(value)?).or_raise()
    }

    fn name_env(&mut self, id: &str) -> PyResult<()> {
        self.0.name_env(id).or_raise()
    }

    fn get<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.get(key).map(|value| convert::from_value(py, value)).transpose()
    }

    fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }

    fn __copy__(&self) -> Self {
        Self(self.0.clone())
    }

    fn to_toml(&self) -> String {
        self.0.to_toml()
    }

    fn resolve<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::serialize(py, &self.0.resolve().or_raise()?)
    }
}

#[pyfunction]
pub fn config_keys() -> Vec<(String, String)> {
    rollick::config::keys()
}
