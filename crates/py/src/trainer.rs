//! An agent in training. Python owns the loop, and the interpreter is released in its stages.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, TryLockError};

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rollick::env::View;
use rollick::{Agent, UpdateStage};

use crate::convert::{self, Floats};
use crate::environments::PythonEnvironments;
use crate::errors::{ConfigError, OrRaise, TrainingError, from_python};
use crate::function::{Described, describe};
use crate::leaves;
use crate::policy::Policy;
use crate::saved::Saved;
use crate::settings::Settings;

type Readonly<'py> = PyReadonlyArray1<'py, f32>;

/// [`UpdateStage`], for Python.
#[pyclass(module = "rollick._core", frozen, eq, from_py_object, rename_all = "UPPERCASE")]
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Begin,
    Act,
    Step,
    Learn,
    End,
}

impl From<UpdateStage> for Stage {
    fn from(stage: UpdateStage) -> Self {
        match stage {
            UpdateStage::Begin => Self::Begin,
            UpdateStage::Act => Self::Act,
            UpdateStage::Step => Self::Step,
            UpdateStage::Learn => Self::Learn,
            UpdateStage::End => Self::End,
        }
    }
}

#[pyclass(module = "rollick._core", frozen)]
pub struct Trainer {
    agent: Mutex<Agent>,
    /// A copy of the agent's, which can act while the agent is busy, and the revision that it has.
    policy: (Py<Policy>, AtomicU64),
}

impl Trainer {
    fn build(
        settings: &Settings,
        make: impl FnOnce(rollick::Config) -> rollick::Result<Agent>,
    ) -> PyResult<Self> {
        let agent = settings
            .0
            .resolve()
            .and_then(|config| make(config).map_err(|error| settings.0.locate(error)));
        let mut agent = agent.or_raise()?;
        let policy = Python::attach(|py| Py::new(py, Policy(agent.policy().clone())))?;
        Ok(Self { policy: (policy, agent.revision().into()), agent: Mutex::new(agent) })
    }

    /// Waiting here could deadlock: the update that holds the agent may be what is calling.
    fn agent(&self) -> PyResult<MutexGuard<'_, Agent>> {
        self.agent.try_lock().map_err(|error| match error {
            TryLockError::Poisoned(_) => TrainingError::new_err("the agent failed earlier; load its last checkpoint"),
            TryLockError::WouldBlock => {
                TrainingError::new_err("the agent is busy, and can only predict; use it from a callback or from a training environment's step")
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
    fn folder(&self) -> PyResult<Option<PathBuf>> {
        Ok(self.agent()?.folder().map(Into::into))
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

    /// Does one stage, and more until the update is over or one of `pauses` is next.
    fn advance(&self, py: Python<'_>, pauses: Vec<Stage>) -> PyResult<Stage> {
        py.detach(|| {
            let mut agent = self.agent()?;
            loop {
                let next = agent.advance().or_raise()?.into();
                // Actions that are not finite are left for the step to refuse.
                let may_pause = next != Stage::Step || agent.actions().is_some();
                if next == Stage::Begin || may_pause && pauses.contains(&next) {
                    return Ok(next);
                }
            }
        })
    }

    fn cut_short(&self) -> PyResult<Stage> {
        self.agent()?.cut_short().map(Stage::from).or_raise()
    }

    fn actions<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_slice(py, self.agent()?.actions().unwrap_or_default()))
    }

    fn raw_actions<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        Ok(PyArray1::from_vec(py, self.agent()?.raw_actions().unwrap_or_default()))
    }

    fn replace_actions(&self, raw: Readonly<'_>, actions: Readonly<'_>) -> PyResult<()> {
        self.agent()?.replace_actions(raw.as_slice()?, actions.as_slice()?).or_raise()
    }

    /// The copies whose episode ended in the latest step.
    fn ended(&self) -> PyResult<Vec<usize>> {
        let agent = self.agent()?;
        let copies = agent.outcomes().iter().enumerate();
        Ok(copies.filter(|(_, outcome)| outcome.is_ending()).map(|(copy, _)| copy).collect())
    }

    fn supply_statistics(
        &self,
        means: Readonly<'_>,
        deviations: Readonly<'_>,
        count: u64,
    ) -> PyResult<()> {
        let statistics = [means.as_slice()?, deviations.as_slice()?];
        self.agent()?.supply_statistics(statistics, count).or_raise()
    }

    fn supply_reward_scale(&self, deviation: f32, clip: f32, count: u64) -> PyResult<()> {
        self.agent()?.supply_reward_scale(deviation, clip, count).or_raise()
    }

    fn bypass_normalizer(&self, is_bypassed: bool) -> PyResult<()> {
        self.agent().map(|mut agent| agent.bypass_normalizer(is_bypassed))
    }

    fn count_from(&self, steps: u64) -> PyResult<()> {
        self.agent().map(|mut agent| agent.count_from(steps))
    }

    fn variables<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<HashMap<String, Bound<'py, PyArrayDyn<f32>>>> {
        let state = self.agent()?.variables();
        let array = |name: &str| {
            let stored = state.get(name).and_then(|own| Ok((own, state.shape_of::<f32>(name)?)));
            let (values, shape) = stored.expect("variables are floats");
            Ok((name.to_owned(), PyArray1::from_vec(py, values).reshape(shape)?))
        };
        state.names().map(array).collect()
    }

    fn set_variables(&self, given: HashMap<String, Readonly<'_>>) -> PyResult<()> {
        let slices = given.iter().map(|(name, values)| Ok((name.clone(), values.as_slice()?)));
        self.agent()?.set_variables(&slices.collect::<PyResult<Vec<_>>>()?).or_raise()
    }

    #[getter]
    fn revision(&self) -> PyResult<u64> {
        Ok(self.agent()?.revision())
    }

    #[getter]
    fn episodes(&self) -> PyResult<u64> {
        Ok(self.agent()?.episodes())
    }

    fn recent_episodes(&self) -> PyResult<Vec<(f64, u64)>> {
        Ok(self.agent()?.recent_episodes().collect())
    }

    fn set_notes(&self, notes: Vec<u8>) -> PyResult<()> {
        self.agent().map(|mut agent| agent.set_notes(notes))
    }

    fn take_replay(&self, saved: &Saved) -> PyResult<()> {
        self.agent()?.take_replay(&saved.0).or_raise()
    }

    fn record(&self, key: &str, value: f64) -> PyResult<()> {
        self.agent()?.record(key, value).or_raise()
    }

    fn take_notices(&self) -> PyResult<Vec<String>> {
        Ok(self.agent()?.take_notices())
    }

    fn take_choices(&self) -> PyResult<Vec<String>> {
        Ok(self.agent()?.take_choices())
    }

    fn require_masks(&self) -> PyResult<()> {
        self.agent().map(|mut agent| agent.require_masks())
    }

    fn metrics<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        convert::row(py, &self.agent()?.metrics())
    }

    /// The policy as it is now, or while the agent is busy as it was last fetched.
    fn policy(&self, py: Python<'_>) -> PyResult<Py<Policy>> {
        let (policy, revision) = &self.policy;
        if let Ok(mut agent) = self.agent.try_lock()
            && revision.load(Ordering::Relaxed) != agent.revision()
        {
            let latest = agent.policy();
            policy.try_borrow_mut(py)?.0.follow(latest);
            revision.store(agent.revision(), Ordering::Relaxed);
        }
        Ok(policy.clone_ref(py))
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
