//! The Python package's `Copies` as a vector environment. Numbers pass through its flat NumPy buffers.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use pyo3::{intern, pybacked::PyBackedBytes};
use rollick::State;
use rollick::env::{
    Batch, EnvError, Frame, GoalOutcomes, Outcome, Report, Restored, Spaces, Step, Values,
    VectorEnv,
};

use crate::errors::Raised;
use crate::{convert, statistics};

/// In the order of the codes in `rollick._envs.buffers`.
const OUTCOMES: [Outcome; 4] =
    [Outcome::Continued, Outcome::Terminated, Outcome::Truncated, Outcome::Idle];

pub struct PythonCopies {
    copies: Py<PyAny>,
    spaces: Spaces,
    count: usize,
    observations: BatchBuffers,
    final_observations: BatchBuffers,
    actions: Py<PyArray1<f32>>,
    rewards: Py<PyArray1<f64>>,
    outcomes: Py<PyArray1<u8>>,
}

/// The arrays from which a [`Batch`] is filled.
struct BatchBuffers {
    leaves: Vec<Py<PyAny>>,
    masks: Py<PyArray1<u8>>,
    mask_width: usize,
    /// One number, which is 1 once any copy has offered a mask.
    has_masks: Py<PyArray1<u8>>,
}

impl PythonCopies {
    pub fn new(copies: &Bound<'_, PyAny>) -> PyResult<Self> {
        let buffers = copies.getattr("buffers")?;
        Ok(Self {
            copies: copies.clone().unbind(),
            spaces: convert::deserialize(&buffers.getattr("spaces")?)?,
            count: buffers.getattr("count")?.extract()?,
            observations: BatchBuffers::new(&buffers, "observations", "masks")?,
            final_observations: BatchBuffers::new(&buffers, "final_observations", "final_masks")?,
            actions: buffers.getattr("actions")?.extract()?,
            rewards: buffers.getattr("rewards")?.extract()?,
            outcomes: buffers.getattr("outcomes")?.extract()?,
        })
    }

    fn call<T>(
        &self,
        body: impl FnOnce(Python<'_>, &Bound<'_, PyAny>) -> PyResult<T>,
    ) -> Result<T, EnvError> {
        Python::attach(|py| {
            body(py, self.copies.bind(py)).map_err(|exception| Raised::new(py, exception).into())
        })
    }
}

impl VectorEnv for PythonCopies {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn copies(&self) -> usize {
        self.count
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        // Plenty of environments hand their seed to something that takes only 31 bits.
        let seeds: Vec<_> = seeds.iter().map(|seed| seed >> 33).collect();
        self.call(|py, copies| {
            copies.call_method1("reset", (seeds,))?;
            self.observations.read(py, observations)
        })
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        self.call(|py, copies| {
            self.actions.bind(py).readwrite().as_slice_mut()?.copy_from_slice(actions);
            step.reports.clear();
            for report in copies.call_method0(intern!(py, "step"))?.cast::<PyList>()? {
                let (copy, key, value) = report.extract()?;
                step.reports.push(Report { copy, key, value });
            }

            // Between a simulator's steps, a copy costs less than NumPy's borrow tracking.
            step.rewards = self.rewards.bind(py).to_vec()?;
            for (outcome, code) in step.outcomes.iter_mut().zip(self.outcomes.bind(py).to_vec()?) {
                *outcome = OUTCOMES[usize::from(code)];
            }
            if step.outcomes.iter().any(|outcome| outcome.is_ending()) {
                self.final_observations.read(py, &mut step.final_observations)?;
            }
            self.observations.read(py, &mut step.observations)
        })
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        let snapshots: Vec<PyBackedBytes> =
            self.call(|_, copies| copies.call_method0("save")?.extract())?;
        let mut state = State::default();
        for (copy, snapshot) in snapshots.iter().enumerate() {
            state.put(&copy.to_string(), snapshot.to_vec());
        }
        Ok(state)
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        let snapshots = (0..self.count).map(|copy| state.get::<u8>(&copy.to_string()));
        let Ok(snapshots) = snapshots.collect::<Result<Vec<_>, _>>() else {
            return Ok(Restored::No("the run was saved on another kind of environment".into()));
        };
        self.call(|py, copies| {
            let snapshots: Vec<_> =
                snapshots.iter().map(|snapshot| PyBytes::new(py, snapshot)).collect();
            Ok(match copies.call_method1("restore", (snapshots,))?.extract()? {
                None => Restored::Exactly,
                Some((false, reason)) => Restored::Partly(reason),
                Some((true, reason)) => Restored::No(reason),
            })
        })
    }

    fn statistics(&self) -> Result<State<'static>, EnvError> {
        self.call(|_, copies| statistics::from_python(&copies.call_method0("statistics")?))
    }

    fn adopt_statistics(&mut self, state: &State<'_>) -> Result<(), EnvError> {
        self.call(|py, copies| {
            copies.call_method1("adopt_statistics", (statistics::to_python(py, state)?,)).map(drop)
        })
    }

    fn goal_outcomes(
        &mut self,
        achieved: &Values,
        desired: &Values,
    ) -> Result<Option<GoalOutcomes>, EnvError> {
        self.call(|py, copies| {
            let [achieved, desired] = [achieved, desired].map(|values| match values {
                Values::Bytes(bytes) => PyArray1::from_slice(py, bytes).into_any(),
                Values::Floats(floats) => PyArray1::from_slice(py, floats).into_any(),
            });
            let answer = copies.call_method1("goal_outcomes", (achieved, desired))?;
            let (rewards, terminated) = answer.extract()?;
            Ok(Some(GoalOutcomes { rewards, terminated }))
        })
    }

    fn render(&mut self) -> Result<Option<Frame>, EnvError> {
        Python::attach(|py| {
            let picture = self.copies.bind(py).call_method0("render");
            convert::frame(py, picture).map(Some)
        })
    }
}

impl BatchBuffers {
    fn new(buffers: &Bound<'_, PyAny>, leaves: &str, masks: &str) -> PyResult<Self> {
        Ok(Self {
            leaves: buffers.getattr(leaves)?.extract()?,
            masks: buffers.getattr(masks)?.extract()?,
            mask_width: buffers.getattr("action_layout")?.getattr("mask_width")?.extract()?,
            has_masks: buffers.getattr("has_masks")?.extract()?,
        })
    }

    fn read(&self, py: Python<'_>, batch: &mut Batch) -> PyResult<()> {
        for (buffer, values) in self.leaves.iter().zip(batch.leaves_mut()) {
            match values {
                Values::Bytes(bytes) => {
                    *bytes = buffer.bind(py).cast::<PyArray1<u8>>()?.to_vec()?
                }
                Values::Floats(floats) => {
                    *floats = buffer.bind(py).cast::<PyArray1<f32>>()?.to_vec()?
                }
            }
        }

        // A restored batch may hold masks before these copies have offered one.
        if batch.masks().is_some() || self.has_masks.bind(py).get_owned(0) == Some(1) {
            batch.masks_mut(self.mask_width).copy_from_slice(&self.masks.bind(py).to_vec()?);
        }
        Ok(())
    }
}
