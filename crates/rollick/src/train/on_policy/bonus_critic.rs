//! The critic of a bonus that has its own reward stream (Burda et al. 2019). Its returns run on
//! across episodes, so curiosity never makes an agent shy of ending one.

use rand::seq::SliceRandom;
use rollick_env::Outcome;
use rollick_graph::{Adam, Column, Element, Executor, Optimizer, Program, Rows, Values};
use rollick_state::{Random, State, StateError, stream};

use super::add_on::AddOn;
use super::rollout::Rollout;
use crate::bonus::Bonuses;
use crate::log::Metrics;
use crate::network::{Builder, Embedder, Encodings, Mlp, Preprocessor};
use crate::{Error, Result};

/// The paper counts the task's advantage twice.
const ADVANTAGE_WEIGHT: f32 = 0.5;
const LAMBDA: f32 = 0.95;
const HIDDEN: usize = 64;
const BATCH_SIZE: usize = 128;
const LEARNING_RATE: f64 = 1e-3;

/// It has weights and an optimiser of its own, so it never moves the policy's.
pub struct BonusCritic {
    /// The key of its bonus's table.
    table: String,
    random: Random,
    gamma: f32,
    evaluate: Program,
    gradient: Program,
    optimizer: Optimizer,
    values: (Column, Vec<f32>),
    returns: (Column, Vec<f32>),
    order: Vec<u32>,
    loss: f64,
}

impl BonusCritic {
    pub fn declare(
        builder: &mut Builder<'_>,
        (table, gamma): (&str, f64),
        preprocessor: &Preprocessor,
        rollout: &Rollout,
        seed: u64,
    ) -> Result<Self> {
        let (name, encodings) = (format!("{table}.critic"), Encodings::of(preprocessor));
        let (weights, encoder, head) = builder.scoped(&name, |builder| {
            let weights = builder.start_group();
            let encoder = Embedder::declare(builder, (table, "encoder"), &encodings, None, 0)?;
            let head = Mlp::declare(builder, "head", &[encoder.width, HIDDEN, HIDDEN, 1]);
            Ok::<_, Error>((weights, encoder, head))
        })?;
        let value = || {
            head.forward(&[encoder.forward(&encodings.encode(&rollout.inputs().leaves))])
                .reshape(&[])
        };

        let (blueprint, rows) =
            (&mut *builder.blueprint, rollout.shape.rows() + rollout.shape.copies);
        let [values, returns] = [(); 2].map(|()| blueprint.column(Element::F32, &[], rows));
        let optimizer =
            blueprint.optimizer(&format!("{name}.optimizer"), &[weights], Adam::default());
        Ok(Self {
            table: table.to_owned(),
            random: stream(seed, &name),
            gamma: gamma as f32,
            evaluate: blueprint.program(rows, |outputs| outputs.store(values, value())),
            gradient: blueprint.program(BATCH_SIZE, |outputs| {
                outputs.gradients(optimizer, (value() - returns.read()).square().batch_mean());
            }),
            optimizer,
            values: (values, Vec::new()),
            returns: (returns, Vec::new()),
            order: Vec::new(),
            loss: f64::NAN,
        })
    }

    fn fit(&mut self, executor: &mut dyn Executor) -> Result<()> {
        self.order.shuffle(&mut self.random);
        self.order.chunks(BATCH_SIZE).try_for_each(|rows| {
            executor.run(self.gradient, Rows::Indices(rows));
            if executor.descend(self.optimizer, LEARNING_RATE).has_overflowed() {
                return Err(Error::diverged(format_args!(
                    "the critic of {} overflowed",
                    self.table
                )));
            }
            Ok(())
        })
    }
}

impl AddOn for BonusCritic {
    /// It learns from the rollout here too.
    fn add_advantages(
        &mut self,
        executor: &mut dyn Executor,
        bonuses: &Bonuses,
        rollout: &Rollout,
        total_advantages: &mut [f32],
    ) -> Result<()> {
        let ((value_column, values), (return_column, returns)) =
            (&mut self.values, &mut self.returns);
        values.resize(rollout.values.len(), 0.0);
        executor.run(self.evaluate, Rows::Range(0..values.len()));
        executor.read_rows(*value_column, 0, values);

        returns.clear();
        returns.resize(rollout.outcomes.len(), 0.0);
        let has_paid = bonuses.add_stream(&self.table, returns);
        endless_advantages(returns, values, &rollout.outcomes, self.gamma);

        self.order.clear();
        self.order.extend(rollout.transitions());
        self.loss = returns.iter().map(|&error| f64::from(error).powi(2)).sum::<f64>()
            / self.order.len() as f64;

        // Left to itself, a critic of a bonus that pays nothing would add only its own errors.
        if has_paid {
            let pairs = total_advantages.iter_mut().zip(&*returns);
            pairs.for_each(|(total, advantage)| *total += ADVANTAGE_WEIGHT * advantage);
        }
        returns.iter_mut().zip(&*values).for_each(|(target, value)| *target += value);
        executor.write_rows(*return_column, 0, Values::F32(returns));
        self.fit(executor)
    }

    fn report(&self, _: &dyn Executor, metrics: &mut Metrics) {
        metrics.set(&format!("{}/value_loss", self.table.replace('.', "/")), self.loss);
    }

    fn save_stream(&self, state: &mut State<'_>) {
        state.put_stream(&self.table, &self.random);
    }

    fn restore_stream(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.fill_stream(&self.table, &mut self.random)
    }
}

/// Turns `[step][copy]` rewards into their advantages, as if each copy lived one endless episode.
/// `values` is one step longer.
fn endless_advantages(rewards: &mut [f32], values: &[f32], outcomes: &[Outcome], gamma: f32) {
    let copies = values.len() - rewards.len();
    for copy in 0..copies {
        let (mut next_value, mut advantage) = (values[rewards.len() + copy], 0.0);
        for row in (copy..rewards.len()).step_by(copies).rev() {
            if outcomes[row] != Outcome::Idle {
                advantage =
                    rewards[row] + gamma * next_value - values[row] + gamma * LAMBDA * advantage;
                (rewards[row], next_value) = (advantage, values[row]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn returns_run_on_across_an_ending_and_over_an_idle_row() {
        let outcomes = [Outcome::Terminated, Outcome::Idle, Outcome::Continued];
        let mut rewards = [1.0, 0.0, 2.0];
        endless_advantages(&mut rewards, &[1.0, 99.0, 4.0, 6.0], &outcomes, 0.5);
        // 2 + 3 − 4, and 1 + 2 − 1 + 0.475 of that.
        assert_eq!(rewards, [2.475, 0.0, 1.0]);
    }
}
