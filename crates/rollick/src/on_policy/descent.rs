//! An optimiser on its schedule, and the record of its steps in one update.

use rollick_graph::{Adam, Blueprint, Executor, Group, Optimizer, Rule};

use super::Samples;
use crate::config::{Clock, Schedule};
use crate::network::ActorCritic;
use crate::{Error, Metrics, Result};

/// Adam as Stable-Baselines3 sets it for policies.
pub fn adam(max_norm: f64) -> Rule {
    Adam { epsilon: 1e-5, max_norm, ..Adam::default() }.into()
}

pub struct Descent {
    pub optimizer: Optimizer,
    /// The schedule's key, and the schedule.
    schedule: (&'static str, Schedule),
    pub learning_rate: f64,
    steps: u32,
    gradient_norm: f32,
}

impl Descent {
    pub fn declare(
        blueprint: &mut Blueprint,
        name: &str,
        groups: &[Group],
        rule: Rule,
        schedule: (&'static str, Schedule),
    ) -> Self {
        let optimizer = blueprint.optimizer(name, groups, rule);
        Self { optimizer, schedule, learning_rate: 0.0, steps: 0, gradient_norm: f32::NAN }
    }

    /// The actor's optimiser, which also has the critic's weights if one loss trains both.
    pub fn of_policy(
        blueprint: &mut Blueprint,
        network: &ActorCritic,
        samples: &Samples,
        rule: Rule,
        learning_rate: &Schedule,
    ) -> Self {
        let groups = [network.actor_weights, network.critic_weights];
        let groups = if samples.trains_critic { &groups[..] } else { &groups[..1] };
        Self::declare(
            blueprint,
            "optimizer",
            groups,
            rule,
            ("algo.learning_rate", learning_rate.clone()),
        )
    }

    /// Starts an update.
    pub fn begin(&mut self, clock: &Clock) -> Result<()> {
        (self.learning_rate, self.steps) = (clock.read(self.schedule.0, &self.schedule.1)?, 0);
        Ok(())
    }

    /// Follows the gradient that was computed last.
    pub fn step(&mut self, executor: &mut dyn Executor) -> Result<()> {
        self.gradient_norm = executor.descend(self.optimizer, self.learning_rate);
        self.steps += 1;
        match self.gradient_norm.is_finite() {
            true => Ok(()),
            false => Err(Error::diverged("the gradient is not finite")),
        }
    }

    pub fn report(&self, metrics: &mut Metrics) {
        metrics.set("train/learning_rate", self.learning_rate);
        metrics.set("train/gradient_steps", self.steps);
        metrics.set("train/grad_norm", self.gradient_norm);
    }
}
