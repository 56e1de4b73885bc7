//! A stretch of on-policy experience: its storage, and the acting that fills it.

use rollick_env::{Batch, Outcome, Step};
use rollick_graph::{Blueprint, Column, Element, Executor, Program, Rows, Values};
use rollick_state::Random;

use super::Collector;
use crate::Result;
use crate::network::{Actions, ActorCritic, ObservationColumns};

/// The warm-up has at least this many samples, and this many steps of each copy.
const WARM_UP: (usize, usize) = (1_024, 32);

#[derive(Clone, Copy)]
pub struct RolloutShape {
    pub steps: usize,
    pub copies: usize,
    /// Whether to store the distribution that each action was drawn from.
    pub keeps_distributions: bool,
}

impl RolloutShape {
    pub fn rows(&self) -> usize {
        self.steps * self.copies
    }
}

/// Row `step × copies + copy` is one transition. Observations and values go on for two more
/// steps: one for where the copies ended up, and one as room for episodes' last observations.
pub struct Rollout {
    pub shape: RolloutShape,
    pub observations: ObservationColumns,
    /// Raw actions, before any clipping.
    pub actions: Column,
    pub log_probs: Column,
    pub distributions: Option<Column>,
    pub value_column: Column,

    /// The critic's value at each row, and where the copies ended up.
    pub values: Vec<f32>,
    pub rewards: Vec<f32>,
    pub outcomes: Vec<Outcome>,
    /// The value of the true last observation at rows that were truncated.
    pub final_values: Vec<f32>,

    family: Actions,
    act: Program,
    appraise: Program,
    noise: (Column, Vec<f32>),
    env_actions: (Column, Vec<f32>),
}

impl Rollout {
    pub fn declare(blueprint: &mut Blueprint, network: &ActorCritic, shape: RolloutShape) -> Self {
        let (rows, copies, family) = (shape.rows(), shape.copies, &network.actions);
        let observations =
            ObservationColumns::declare(blueprint, &network.input, rows + 2 * copies);
        let value_column = blueprint.column(Element::F32, &[], rows + 2 * copies);
        let actions = blueprint.column(Element::F32, &[family.action_width()], rows);
        let log_probs = blueprint.column(Element::F32, &[], rows);
        let distributions = shape
            .keeps_distributions
            .then(|| blueprint.column(Element::F32, &[family.parameter_width()], rows));
        let noise = blueprint.batch_column(Element::F32, &[family.noise_width()], copies);
        let env_actions = blueprint.batch_column(Element::F32, &[family.action_width()], copies);

        let act = blueprint.program(copies, |outputs| {
            let policy = network.forward(&observations.read()).policy;
            let action = policy.sample(noise.read());

            outputs.store(actions, action);
            outputs.store(log_probs, policy.log_prob(action));
            outputs.store(env_actions, family.to_env(action));
            if let Some(distributions) = distributions {
                outputs.store(distributions, policy.parameters());
            }
        });
        let appraise = blueprint.program(rows + copies, |outputs| {
            outputs.store(value_column, network.forward(&observations.read()).value);
        });

        Self {
            shape,
            observations,
            actions,
            log_probs,
            distributions,
            value_column,
            values: Vec::new(),
            rewards: Vec::new(),
            outcomes: Vec::new(),
            final_values: Vec::new(),
            family: family.clone(),
            act,
            appraise,
            noise: (noise, Vec::new()),
            env_actions: (env_actions, Vec::new()),
        }
    }

    /// Gives the observation statistics a start, with steps that count for nothing else.
    pub fn warm_up(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        random: &mut Random,
    ) -> Result<()> {
        collector.prepare()?;
        for _ in 0..WARM_UP.0.div_ceil(self.shape.copies).max(WARM_UP.1) {
            collector.rehearse(self.act(executor, 0, collector.observations(), random))?;
        }
        collector.statistics.publish(executor);
        collector.abandon_episodes();
        Ok(())
    }

    pub fn collect(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        random: &mut Random,
    ) -> Result<()> {
        let (rows, copies) = (self.shape.rows(), self.shape.copies);
        self.values.resize(rows + copies, 0.0);
        self.rewards.resize(rows, 0.0);
        self.outcomes.resize(rows, Outcome::Continued);
        self.final_values.resize(rows, 0.0);

        for first_row in (0..rows).step_by(copies) {
            let actions = self.act(executor, first_row, collector.observations(), random);
            let step = collector.advance(actions)?;
            self.record(executor, first_row, step);
        }

        // Acting never needs the critic, so it runs once, on one large batch.
        self.observations.write(executor, rows, collector.observations(), 0..copies);
        executor.run(self.appraise, Rows::Range(0..rows + copies));
        executor.read_rows(self.value_column, 0, &mut self.values);
        Ok(())
    }

    /// Samples an action for each copy, and returns them in the environment's units.
    fn act(
        &mut self,
        executor: &mut dyn Executor,
        first_row: usize,
        observations: &Batch,
        random: &mut Random,
    ) -> &[f32] {
        let copies = self.shape.copies;
        let ((noise_column, noise), (action_column, actions)) =
            (&mut self.noise, &mut self.env_actions);
        noise.resize(copies * noise_column.shape().size(), 0.0);
        actions.resize(copies * action_column.shape().size(), 0.0);

        self.family.draw_noise(random, noise);
        executor.write_rows(*noise_column, 0, Values::F32(noise));
        self.observations.write(executor, first_row, observations, 0..copies);
        executor.run(self.act, Rows::Range(first_row..first_row + copies));
        executor.read_rows(*action_column, 0, actions);
        actions
    }

    fn record(&mut self, executor: &mut dyn Executor, first_row: usize, step: &Step) {
        let copies = self.shape.copies;
        self.outcomes[first_row..][..copies].copy_from_slice(&step.outcomes);
        for (stored, &reward) in self.rewards[first_row..].iter_mut().zip(&step.rewards) {
            *stored = reward as f32;
        }

        let truncated = || (0..copies).filter(|&copy| step.outcomes[copy] == Outcome::Truncated);
        let spare_rows =
            self.shape.rows() + copies..self.shape.rows() + copies + truncated().count();
        if spare_rows.is_empty() {
            return;
        }

        for (row, copy) in spare_rows.clone().zip(truncated()) {
            self.observations.write(executor, row, &step.final_observations, copy..copy + 1);
        }
        executor.run(self.appraise, Rows::Range(spare_rows.clone()));
        for (row, copy) in spare_rows.zip(truncated()) {
            executor.read_rows(
                self.value_column,
                row,
                &mut self.final_values[first_row + copy..][..1],
            );
        }
    }
}
