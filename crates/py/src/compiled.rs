//! Compiled environments: from Numba's functions or a shared library, and one copy for Gymnasium.
#![allow(unsafe_code)]

use std::mem::transmute;
use std::path::PathBuf;
use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use rollick::env::{
    self, Arrays, Batch, Code, Dynamics, EnvError, Frame, Functions, Generator, Outcome, VectorEnv,
};
use rollick::rand::SeedableRng;
use rollick::{Config, Environments, Error, Purpose, Random};

use crate::convert;
use crate::errors::{self, ConfigError, OrRaise, Raised};
use crate::leaves::{self, Leaves};
use crate::single::{self, Picture};

#[pyclass(module = "rollick._core", frozen)]
pub struct Compiled {
    rules: env::Compiled,
    /// Functions that run in the interpreter stay on the caller's thread, where its debugger is.
    is_interpreted: bool,
}

/// A `rollick._compiled.program.Program`.
struct Program(Py<PyAny>);

#[pymethods]
impl Compiled {
    #[new]
    fn new(program: &Bound<'_, PyAny>) -> PyResult<Self> {
        let layout = convert::deserialize(&program.getattr("layout")?)?;
        let [reset, step]: [usize; 2] = program.getattr("addresses")?.extract()?;
        let code = Arc::new(Program(program.clone().unbind()));
        // SAFETY: a program has made these functions for its layout, and holds on to them.
        #[allow(clippy::missing_transmute_annotations)]
        let rules = unsafe {
            let functions = Functions { reset: transmute(reset), step: transmute(step) };
            env::Compiled::new(layout, functions, code)
        };
        let refuse =
            |problem| ConfigError::new_err(format!("CompiledEnv cannot be made: {problem}"));
        let is_interpreted = program.getattr("is_interpreted")?.extract()?;
        Ok(Self { rules: rules.map_err(refuse)?, is_interpreted })
    }

    #[staticmethod]
    fn load(file: PathBuf) -> PyResult<Self> {
        let rules = env::Compiled::load(&file).map_err(ConfigError::new_err)?;
        Ok(Self { rules, is_interpreted: false })
    }

    #[staticmethod]
    fn generator_addresses() -> [usize; 3] {
        Generator::addresses()
    }

    #[getter]
    fn spaces<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::serialize(py, &self.rules.layout().spaces)
    }

    #[getter]
    fn time_limit(&self) -> Option<u64> {
        self.rules.time_limit
    }

    fn limited_to(&self, steps: Option<u64>) -> Self {
        let mut rules = self.rules.clone();
        rules.time_limit = steps;
        Self { rules, is_interpreted: self.is_interpreted }
    }
}

impl Compiled {
    /// Copies under its own time limit, which Python has settled.
    pub fn make(&self, config: &Config, purpose: Purpose) -> rollick::Result<Box<dyn VectorEnv>> {
        let mut config = config.clone();
        config.env.max_episode_steps = None;
        config.threads = if self.is_interpreted { Some(1) } else { config.threads };
        self.rules.clone().make(&config, purpose)
    }
}

impl Code for Program {
    fn draw(&self, state: &[u8]) -> Result<Option<Frame>, EnvError> {
        Python::attach(|py| {
            let picture = self.0.bind(py).call_method1("draw", (PyBytes::new(py, state),));
            convert::frame(py, picture).map(Some)
        })
    }

    fn error(&self, message: &str, place: &str) -> EnvError {
        Python::attach(|py| {
            let exception = self.0.bind(py).call_method1("exception", (message, place));
            Raised::new(py, exception.map_or_else(|other| other, PyErr::from_value)).into()
        })
    }
}

/// One copy, which never restarts by itself.
#[pyclass(module = "rollick._core")]
pub struct CompiledCopy {
    rules: env::Compiled,
    state: Vec<<env::Compiled as Dynamics>::Word>,
    stream: Random,
}

#[pymethods]
impl CompiledCopy {
    #[new]
    fn new(compiled: &Compiled) -> Self {
        let rules = compiled.rules.clone();
        Self { state: vec![0; rules.words()], stream: Random::seed_from_u64(0), rules }
    }

    fn reset(&mut self, seed: u64) -> PyResult<()> {
        self.stream = Random::seed_from_u64(seed);
        let started = self.rules.start(&mut self.state, &mut self.stream);
        started.map_err(|message| self.raise(&message, "on reset"))
    }

    fn step(&mut self, action: Vec<f32>) -> PyResult<(f64, bool)> {
        single::ensure_action_fits(&self.rules.layout().spaces.action, &action)?;

        let (mut rewards, mut outcomes) = ([0.0], [Outcome::Continued]);
        let stepped = self.rules.step(Arrays {
            states: &mut self.state,
            actions: &action,
            streams: std::slice::from_mut(&mut self.stream),
            rewards: &mut rewards,
            outcomes: &mut outcomes,
        });
        stepped.map_err(|(_, message)| self.raise(&message, "in a step"))?;
        Ok((rewards[0], outcomes[0].is_ending()))
    }

    /// The observation and the info.
    fn observe<'py>(&self, py: Python<'py>) -> PyResult<(Leaves<'py>, Bound<'py, PyDict>)> {
        let mut batch = Batch::zeros(&self.rules.layout().spaces.observation, 1);
        self.rules.observe(&self.state, batch.observation(0));

        let (info, mut values) = (PyDict::new(py), Vec::new());
        self.rules.report(&self.state, &mut |key, value| values.push((key.to_owned(), value)));
        values.into_iter().try_for_each(|(key, value)| info.set_item(key, value))?;
        if let Some(mask) = batch.masks() {
            let flags = mask.iter().map(|&flag| i8::from(flag != 0));
            info.set_item("action_mask", PyArray1::from_iter(py, flags))?;
        }
        Ok((leaves::of(py, batch.view(0)), info))
    }

    fn render<'py>(&self, py: Python<'py>) -> PyResult<Picture<'py>> {
        let frame = self.rules.draw(&self.state).map_err(Error::Environment).or_raise()?;
        let frame = frame.ok_or_else(|| ConfigError::new_err("this library draws no pictures"))?;
        Ok(single::picture(py, &frame))
    }
}

impl CompiledCopy {
    fn raise(&self, message: &str, place: &str) -> PyErr {
        errors::to_python(Error::Environment(self.rules.error(message, place)))
    }
}
