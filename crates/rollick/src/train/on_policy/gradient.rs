//! An update of the policy by gradient steps: one on the whole rollout, or one on each minibatch.

use rollick_graph::{Blueprint, Executor, Program, Rows, Rule, Variable};

use super::Update;
use super::losses::{Traced, Tracer, Trained};
use super::samples::Samples;
use crate::Result;
use crate::algorithm::on_policy::{AdvantageScope, Epochs};
use crate::learning::{Averages, ScheduledOptimizer};
use crate::log::Metrics;
use crate::settings::{Clock, Schedule};

pub struct GradientUpdate {
    epochs: Option<Epochs>,
    gradient: Program,
    descent: ScheduledOptimizer,
    /// The latest minibatch's estimate.
    approx_kl: Variable,
    averages: Averages,
}

impl GradientUpdate {
    pub fn declare(
        blueprint: &mut Blueprint,
        tracer: Tracer<'_>,
        (rule, learning_rate): (Rule, &Schedule),
        epochs: Option<Epochs>,
        trains_critic: bool,
    ) -> Self {
        let (network, bonuses) = (tracer.network, &tracer.samples.bonuses);
        let mut groups = vec![network.actor_weights];
        groups.extend(trains_critic.then_some(network.critic_weights));
        groups.extend(bonuses.joint_weights());
        let trained = if trains_critic { Trained::Both } else { Trained::Actor };
        groups.extend(tracer.term_weights(trained));
        let schedule = ("algo.learning_rate", learning_rate);
        let descent = ScheduledOptimizer::declare(blueprint, "optimizer", &groups, rule, schedule);
        let (approx_kl, mut averages) = (blueprint.scratch(&[]), Averages::declare(blueprint));

        let size = epochs.map_or(usize::MAX, |epochs| epochs.batch_size);
        let gradient = tracer.program(blueprint, size, |outputs, traced| {
            traced.track_terms(outputs, trained);
            let Traced { batch, losses, actor_loss: mut loss, mut statistics, .. } = traced;
            let mut note = |name, value| statistics.push((format!("train/{name}"), value));
            if trains_critic {
                let value_loss = losses.value.batch_mean();
                loss = loss + losses.value_weight * value_loss;
                note("value_loss", value_loss);
            }
            outputs.gradients(descent.optimizer, bonuses.with_joint_losses(loss));

            // The names are Stable-Baselines3's, for A2C and for PPO. PQN has no policy to measure.
            if epochs.is_none() {
                note("policy_loss", losses.policy.batch_mean());
            } else if !tracer.algorithm.network().model.values_choices() {
                let kl = (batch.ratio() - 1.0 - batch.log_ratio()).batch_mean();
                outputs.assign(approx_kl, kl);
                note("approx_kl", kl);
                note("half_squared_log_ratio", 0.5 * batch.log_ratio().square().batch_mean());
                note("policy_gradient_loss", losses.policy.batch_mean());
                note("loss", loss);
            }
            averages.track(outputs, &statistics);
        });
        Self { epochs, gradient, descent, approx_kl, averages }
    }
}

impl Update for GradientUpdate {
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        clock: &Clock,
    ) -> Result<()> {
        self.descent.clear();
        self.averages.clear(executor);
        let Some(Epochs { n_epochs, batch_size, advantage_scope, target_kl }) = self.epochs else {
            let rows = samples.take_every(executor, 1);
            executor.run(self.gradient, Rows::Indices(rows));
            return self.descent.step(executor, clock);
        };

        for _ in 0..n_epochs {
            for rows in samples.minibatches.epoch(batch_size) {
                samples.regularizers.before_learning(executor, rows);
                samples.terms.draw_noise(executor, rows.len());
                if advantage_scope == AdvantageScope::Minibatch {
                    let raw = samples.regularizers.host_targets(&samples.advantages.raw, rows);
                    samples.advantages.rescale_over(executor, raw);
                }
                executor.run(self.gradient, Rows::Indices(rows));

                let exceeds = |target| f64::from(executor.scalar(self.approx_kl)) > 1.5 * target;
                if target_kl.is_some_and(exceeds) {
                    return Ok(());
                }
                self.descent.step(executor, clock)?;
            }
        }
        Ok(())
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.report(executor, metrics);
        self.descent.report(metrics);
    }
}
