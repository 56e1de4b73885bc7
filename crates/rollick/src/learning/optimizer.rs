//! An optimiser on its schedule, and the record of its steps in one update.

use rollick_graph::{Blueprint, Executor, Group, Norm, Optimizer, Rule};

use crate::log::Metrics;
use crate::settings::{Clock, Schedule};
use crate::{Error, Result};

pub struct ScheduledOptimizer {
    pub optimizer: Optimizer,
    /// The schedule's key, and the schedule.
    schedule: (String, Schedule),
    pub learning_rate: f64,
    steps: u32,
    gradient_norm: Option<Norm>,
}

impl ScheduledOptimizer {
    pub fn declare(
        blueprint: &mut Blueprint,
        name: &str,
        groups: &[Group],
        rule: Rule,
        (key, schedule): (&str, &Schedule),
    ) -> Self {
        let optimizer = blueprint.optimizer(name, groups, rule);
        let schedule = (key.to_owned(), schedule.clone());
        Self { optimizer, schedule, learning_rate: f64::NAN, steps: 0, gradient_norm: None }
    }

    /// Starts an update.
    pub fn clear(&mut self) {
        (self.learning_rate, self.steps, self.gradient_norm) = (f64::NAN, 0, None);
    }

    /// Follows the gradient that was computed last.
    pub fn step(&mut self, executor: &mut dyn Executor, clock: &Clock) -> Result<()> {
        self.learning_rate = clock.read(&self.schedule.0, &self.schedule.1)?;
        let norm = self.gradient_norm.insert(executor.descend(self.optimizer, self.learning_rate));
        self.steps += 1;
        if norm.has_overflowed() { Err(Error::gradient_overflowed()) } else { Ok(()) }
    }

    pub fn report(&self, metrics: &mut Metrics) {
        metrics.set("train/learning_rate", self.learning_rate);
        metrics.set("train/gradient_steps", self.steps);
        let norm = self.gradient_norm.as_ref().and_then(Norm::get);
        metrics.set("train/grad_norm", norm.unwrap_or(f32::NAN));
    }
}
