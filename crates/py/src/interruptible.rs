//! Lets Ctrl-C reach an evaluation on a native environment, during which no Python runs.

use pyo3::prelude::*;
use rollick::State;
use rollick::env::{Batch, EnvError, Restored, Spaces, Step, VectorEnv};

use crate::errors::Raised;

const STEPS_BETWEEN_CHECKS: u32 = 256;

pub struct Interruptible {
    env: Box<dyn VectorEnv>,
    steps: u32,
}

impl Interruptible {
    pub fn new(env: Box<dyn VectorEnv>) -> Self {
        Self { env, steps: 0 }
    }
}

impl VectorEnv for Interruptible {
    fn spaces(&self) -> &Spaces {
        self.env.spaces()
    }

    fn copies(&self) -> usize {
        self.env.copies()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        self.env.reset(seeds, observations)
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        self.steps = (self.steps + 1) % STEPS_BETWEEN_CHECKS;
        if self.steps == 0 {
            Python::attach(|py| py.check_signals().map_err(|raised| Raised::new(py, raised)))?;
        }
        self.env.step(actions, step)
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        self.env.save()
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        self.env.restore(state)
    }
}
