//! One copy of a native environment, for Gymnasium to drive.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use rollick::Error;
use rollick::config::EnvConfig;
use rollick::env::{Native, Step, VectorEnv};

use crate::convert;
use crate::errors::{ConfigError, OrRaise};
use crate::leaves::{self, Leaves};
use crate::single::{self, Picture};

#[pyclass(module = "rollick._core")]
pub struct NativeEnv {
    /// Never contended: a Python class must be `Sync`, and an environment is only `Send`.
    env: Mutex<Box<dyn VectorEnv>>,
    step: Step,
}

#[pymethods]
impl NativeEnv {
    #[new]
    fn new(id: &str, kwargs: &Bound<'_, PyAny>) -> PyResult<Self> {
        let native = Native::find(id)
            .ok_or_else(|| ConfigError::new_err(format!("{id:?} is not a native environment")))?;
        let mut config = EnvConfig::default();
        config.kwargs = convert::deserialize(kwargs)?;
        // Gymnasium adds the time limit, as a wrapper.
        let env = native.make_with(&config.values_for(&native).or_raise()?, 1, Some(u64::MAX), 1);
        Ok(Self { step: Step::new(&*env), env: Mutex::new(env) })
    }

    #[getter]
    fn spaces<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::serialize(py, self.parts().0.spaces())
    }

    fn reset<'py>(&mut self, py: Python<'py>, seed: u64) -> PyResult<Leaves<'py>> {
        let (env, step) = self.parts();
        env.reset(&[seed], &mut step.observations).map_err(Error::Environment).or_raise()?;
        Ok(leaves::of(py, step.observations.view(0)))
    }

    fn step<'py>(
        &mut self,
        py: Python<'py>,
        action: Vec<f32>,
    ) -> PyResult<(Leaves<'py>, f64, bool)> {
        let (env, step) = self.parts();
        single::ensure_action_fits(&env.spaces().action, &action)?;

        env.step(&action, step).map_err(Error::Environment).or_raise()?;
        let terminated = step.outcomes[0].is_ending();
        let observation = if terminated { &step.final_observations } else { &step.observations };
        Ok((leaves::of(py, observation.view(0)), step.rewards[0], terminated))
    }

    fn render<'py>(&mut self, py: Python<'py>) -> PyResult<Picture<'py>> {
        let frame = self.parts().0.render().map_err(Error::Environment).or_raise()?;
        let frame = frame.expect("every native environment draws");
        Ok(single::picture(py, &frame))
    }
}

impl NativeEnv {
    fn parts(&mut self) -> (&mut dyn VectorEnv, &mut Step) {
        (&mut **self.env.get_mut().unwrap_or_else(PoisonError::into_inner), &mut self.step)
    }
}

#[pyfunction]
pub fn native_envs() -> Vec<(&'static str, u64)> {
    Native::ALL.iter().map(|native| (native.id, native.time_limit)).collect()
}
