//! An agent in training. Python owns the loop, and the interpreter is released during each update.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, TryLockError};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use rollick::Agent;
use rollick::env::View;

use crate::convert;
use crate::environments::PythonEnvironments;
use crate::errors::{ConfigError, OrRaise, TrainingError, from_python};
use crate::function::{Described, describe};
use crate::leaves;
use crate::policy::Policy;
use crate::saved::Saved;
use crate::settings::Settings;

#[pyclass(module = "rollick._core", frozen)]
pub struct Trainer(Mutex<Agent>);

impl Trainer {
    fn build(
        settings: &Settings,
        make: impl FnOnce(rollick::Config) -> rollick::Result<Agent>,
    ) -> PyResult<Self> {
        let agent = settings
            .0
            .resolve()
            .and_then(|config| make(config).map_err(|error| settings.0.locate(error)));
        Ok(Self(Mutex::new(agent.or_raise()?)))
    }

    /// Waiting here could deadlock: the update that holds the agent may be what is calling.
    fn agent(&self) -> PyResult<MutexGuard<'_, Agent>> {
        self.0.try_lock().map_err(|error| match error {
            TryLockError::Poisoned(_) => TrainingError::new_err("the agent failed earlier; load its last checkpoint"),
            TryLockError::WouldBlock => {
                TrainingError::new_err("the agent is in the middle of an update; use it from a callback, or use a loaded copy")
            }
        })
    }
}

#[pymethods]
impl Trainer {
    #[new]
    fn new(settings: &Settings, environments: Py<PyAny>) -> PyResult<Self> {
        Self::build(settings, |config| Agent::new(config, &mut PythonEnvironments(environments)))
    }

    #[staticmethod]
    fn restore(
        saved: &Saved,
        settings: &Settings,
        environments: Py<PyAny>,
        named: HashSet<String>,
    ) -> PyResult<Self> {
        Self::build(settings, |config| {
            config.ensure_safe_to_load(|key| named.contains(key))?;
            let mut agent =
                Agent::restore(&saved.0, config, &mut PythonEnvironments(environments))?;
            agent.accept_other_files(|key| named.contains(key));
            Ok(agent)
        })
    }

    #[getter]
    fn config<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::serialize(py, self.agent()?.config())
    }

    #[getter]
    fn steps(&self) -> PyResult<u64> {
        Ok(self.agent()?.steps())
    }

    #[getter]
    fn remaining(&self) -> PyResult<f64> {
        Ok(self.agent()?.remaining())
    }

    #[getter]
    fn finished(&self) -> PyResult<bool> {
        Ok(self.agent()?.finished().is_some())
    }

    #[getter]
    fn has_folder(&self) -> PyResult<bool> {
        Ok(self.agent()?.folder().is_some())
    }

    #[getter]
    fn has_new_row(&self) -> PyResult<bool> {
        Ok(self.agent()?.has_new_row())
    }

    fn extend(&self, steps: &str) -> PyResult<()> {
        let count = rollick::config::parse_count(steps);
        let count = count.ok_or_else(|| {
            ConfigError::new_err(format!("steps must be a whole number from 0 up, not {steps}"))
        })?;

        let mut agent = self.agent()?;
        let total = agent.steps().saturating_add(count);
        agent.set_total_steps(total).or_raise()
    }

    fn supply(&self, key: &str, value: f64) -> PyResult<()> {
        self.agent()?.supply(key, value).or_raise()
    }

    fn supply_teacher(&self, teacher: Py<PyAny>) -> PyResult<()> {
        let ask = move |view: View<'_>| {
            Python::attach(|py| {
                let answer = teacher.call1(py, (leaves::of(py, view),));
                answer.and_then(|action| action.extract(py)).map_err(|error| from_python(py, error))
            })
        };
        self.agent()?.supply_teacher(ask).or_raise()
    }

    fn supply_dataset(&self, npz: &[u8]) -> PyResult<()> {
        self.agent()?.supply_dataset(npz).or_raise()
    }

    fn update(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        py.detach(|| {
            let mut agent = self.agent()?;
            agent.update().or_raise()?;
            Ok(agent.take_notices())
        })
    }

    fn take_choices(&self) -> PyResult<Vec<String>> {
        Ok(self.agent()?.take_choices())
    }

    fn require_masks(&self) -> PyResult<()> {
        self.agent().map(|mut agent| agent.require_masks())
    }

    fn metrics<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (metrics, row) = (self.agent()?.metrics(), PyDict::new(py));
        row.set_item("step", metrics.step)?;
        metrics.iter().try_for_each(|(key, value)| row.set_item(key, value))?;
        Ok(row)
    }

    fn policy(&self) -> PyResult<Policy> {
        Ok(Policy(self.agent()?.policy().clone()))
    }

    fn modules<'py>(&self, py: Python<'py>) -> PyResult<Vec<Described<'py>>> {
        describe(py, self.agent()?.modules())
    }

    fn timings(&self) -> PyResult<Option<String>> {
        Ok(self.agent()?.timings())
    }

    fn abandon_episodes(&self) -> PyResult<()> {
        self.agent().map(|mut agent| agent.abandon_episodes())
    }

    fn record_to(&self, folder: PathBuf) -> PyResult<()> {
        self.agent()?.record_to(folder).or_raise()
    }

    fn continue_in(&self, folder: PathBuf) -> PyResult<()> {
        self.agent()?.continue_in(folder).or_raise()
    }

    fn release_folder(&self) -> PyResult<()> {
        self.agent()?.release_folder().or_raise()
    }

    fn checkpoint(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.agent()?.checkpoint().or_raise())
    }

    fn save(&self, py: Python<'_>, path: PathBuf, replay: bool) -> PyResult<()> {
        py.detach(|| {
            let agent = self.agent()?;
            if replay { agent.save(path) } else { agent.save_without_replay(path) }.or_raise()
        })
    }
}
