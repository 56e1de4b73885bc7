//! The inference network q(z | window), and the rewards that come of it.

use rand::seq::SliceRandom;
use rollick_env::Outcome;
use rollick_graph::{Adam, Column, Element, Executor, Program, Rows, Tensor, Values};
use rollick_state::{Random, State, StateError, stream};

use super::TaskEmbedding;
use crate::Result;
use crate::learning::{Averages, ScheduledOptimizer};
use crate::log::Metrics;
use crate::network::{ActorCritic, Builder, Mlp, Normal};
use crate::regularizer::Stage;
use crate::settings::{Clock, Schedule, check};
use crate::train::on_policy::add_on::AddOn;
use crate::train::on_policy::rollout::Rollout;
use crate::train::on_policy::samples::Samples;

const STREAM: &str = "inference_stream";
const LOG_STD_RANGE: (f32, f32) = (-5.0, 2.0);
const MAX_WINDOW_WIDTH: usize = 16_384;

pub struct Inference {
    random: Random,
    config: TaskEmbedding,
    /// Notes each row's step and latent, as they were when it was collected.
    describe: Program,
    /// Notes q and the reward.
    pay: Program,
    gradient: Program,
    /// Measures how far the encoder and q have moved since.
    measure: Program,
    steps: Column,
    windows: Column,
    rewards: Column,
    descent: ScheduledOptimizer,
    averages: [Averages; 2],
}

impl Inference {
    pub fn declare(
        builder: &mut Builder<'_>,
        config: &TaskEmbedding,
        network: &ActorCritic,
        Samples { rollout, regularizers, .. }: &Samples,
        gamma: f64,
        seed: u64,
    ) -> Result<Self> {
        let observed: usize =
            network.preprocessor.encoded_dims().map(|dims| dims.iter().product::<usize>()).sum();
        let step_width =
            observed + usize::from(config.window_has_actions) * network.actions.action_width();
        let (rows, size, width) = (rollout.shape.rows(), config.size, config.window * step_width);
        let problem = format!(
            "would hold {width} numbers, and the limit is {MAX_WINDOW_WIDTH}; use network.heads for large observations"
        );
        check::that(width <= MAX_WINDOW_WIDTH, "task_embedding.window", problem)?;

        let (weights, layers) = builder.scoped("task_embedding", |builder| {
            let widths = [&[width], &config.inference_hidden[..], &[2 * size]].concat();
            (builder.start_group(), Mlp::declare(builder, "inference", &widths))
        });
        let blueprint = &mut *builder.blueprint;
        let [steps, windows, latents, old_p, old_q] = [step_width, width, size, 2 * size, 2 * size]
            .map(|width| blueprint.column(Element::F32, &[width], rows));
        let [entropies, rewards] = [(); 2].map(|()| blueprint.column(Element::F32, &[], rows));

        let now = || network.predict(&regularizers.encode(&rollout.inputs(), Stage::Replaying));
        let q = || {
            let raw = Normal::of(layers.forward(&[windows.read()]));
            Normal { log_std: raw.log_std.clamp(LOG_STD_RANGE.0, LOG_STD_RANGE.1), ..raw }
        };
        let schedule = (
            "task_embedding.inference_learning_rate",
            &Schedule::Constant(config.inference_learning_rate),
        );
        let descent = ScheduledOptimizer::declare(
            blueprint,
            "task_embedding.optimizer",
            &[weights],
            Adam::default().into(),
            schedule,
        );
        let mut averages = [(); 2].map(|()| Averages::declare(blueprint));

        let describe = blueprint.program(rows, |outputs| {
            let (p, z) = now().latent.expect("an embedding");
            let leaves = network
                .preprocessor
                .encode(&rollout.inputs())
                .0
                .leaves
                .into_iter()
                .map(Tensor::flatten);
            let action = config.window_has_actions.then(|| rollout.actions.read());
            outputs.store(steps, Tensor::concat(&Vec::from_iter(leaves.chain(action))));
            outputs.store(latents, z);
            outputs.store(old_p, p.parameters());
            outputs.store(entropies, now().policy.entropy());
        });
        let pay = blueprint.program(rows, |outputs| {
            outputs.store(old_q, q().parameters());
            outputs.store(rewards, config.reward(q().log_prob(latents.read()), entropies.read()));
        });
        let gradient = blueprint.program(config.inference_batch_size.min(rows), |outputs| {
            let ages = rollout.conditions.ages().expect("an embedding");
            let discounts = (gamma.max(f64::MIN_POSITIVE).ln() as f32 * ages).exp();
            let loss = -(discounts * q().log_prob(latents.read())).batch_mean();
            outputs.gradients(descent.optimizer, loss);
            averages[0].track(outputs, &[("task_embedding/inference_loss", loss)]);
        });
        let measure = blueprint.program(rows, |outputs| {
            let (p, _) = now().latent.expect("an embedding");
            let [old_p, old_q] = [old_p, old_q].map(|column| Normal::of(column.read()));
            let statistics = [
                ("task_embedding/encoder_kl", old_p.kl(p)),
                ("task_embedding/inference_kl", old_q.kl(q())),
                ("task_embedding/log_q", old_q.log_prob(latents.read())),
                ("task_embedding/reward", rewards.read()),
            ];
            averages[1].track(outputs, &statistics.map(|(name, each)| (name, each.batch_mean())));
        });

        let (random, config) = (stream(seed, "task_embedding"), config.clone());
        Ok(Self {
            random,
            config,
            describe,
            pay,
            gradient,
            measure,
            steps,
            windows,
            rewards,
            descent,
            averages,
        })
    }
}

impl AddOn for Inference {
    fn reward(&mut self, executor: &mut dyn Executor, rollout: &mut Rollout) {
        let rows = rollout.shape.rows();
        let mut steps = vec![0.0; rows * self.steps.shape().size()];
        executor.run(self.describe, Rows::Range(0..rows));
        executor.read_rows(self.steps, 0, &mut steps);

        let windows = windows(&steps, &rollout.outcomes, rollout.shape.copies, self.config.window);
        executor.write_rows(self.windows, 0, Values::F32(&windows));
        executor.run(self.pay, Rows::Range(0..rows));
        executor.read_rows(self.rewards, 0, &mut steps[..rows]);
        rollout.rewards.iter_mut().zip(steps).for_each(|(reward, more)| *reward += more);
    }

    /// Fits q to the latents that the rollout was acted with.
    fn learn(
        &mut self,
        executor: &mut dyn Executor,
        rollout: &Rollout,
        clock: &Clock,
    ) -> Result<()> {
        self.averages.iter().for_each(|averages| averages.clear(executor));
        let mut order: Vec<_> = rollout.transitions().collect();

        for _ in 0..self.config.inference_epochs {
            order.shuffle(&mut self.random);
            for rows in order.chunks(self.config.inference_batch_size) {
                executor.run(self.gradient, Rows::Indices(rows));
                self.descent.step(executor, clock)?;
            }
        }
        executor.run(self.measure, Rows::Indices(&order));
        Ok(())
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.iter().for_each(|averages| averages.report(executor, metrics));
    }

    fn save_stream(&self, state: &mut State<'_>) {
        state.put_stream(STREAM, &self.random);
    }

    fn restore_stream(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.fill_stream(STREAM, &mut self.random)
    }
}

/// For each `[step][copy]` row, `len` steps from its own on. Where its episode or the rollout
/// ends, the last one is repeated.
fn windows(steps: &[f32], outcomes: &[Outcome], copies: usize, len: usize) -> Vec<f32> {
    let width = steps.len() / outcomes.len();
    let next = |&row: &usize| {
        let goes_on = outcomes[row] == Outcome::Continued && row + copies < outcomes.len();
        Some(if goes_on { row + copies } else { row })
    };
    let rows = (0..outcomes.len()).flat_map(|row| std::iter::successors(Some(row), next).take(len));
    rows.flat_map(|row| &steps[row * width..][..width]).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_stays_in_its_copy_and_its_episode() {
        let mut outcomes = [Outcome::Continued; 6];
        outcomes[2] = Outcome::Truncated;
        let windows = windows(&[0.0, 10.0, 1.0, 11.0, 2.0, 12.0], &outcomes, 2, 3);
        let expected =
            [[0, 1, 1], [10, 11, 12], [1, 1, 1], [11, 12, 12], [2, 2, 2], [12, 12, 12u8]];
        assert_eq!(windows, Vec::from_iter(expected.as_flattened().iter().map(|&x| f32::from(x))));
    }
}
