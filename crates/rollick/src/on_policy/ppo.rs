//! Proximal policy optimisation (Schulman et al. 2017), with Stable-Baselines3's settings.

use rollick_graph::{Adam, Blueprint, Executor, Optimizer, Program, Tensor, Variable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::advantage::{AdvantageScope, centred};
use super::averages::Averages;
use super::learner::{LoopSettings, OnPolicy};
use super::{Minibatches, Samples, Update};
use crate::config::{Clock, Config, EnvConfig, Schedule, check};
use crate::network::ActorCritic;
use crate::run::Learner;
use crate::{Error, Metrics, Result};

/// Keeps the ratio finite. Capping it lower would lift the penalty on negative advantages.
const MAX_LOG_RATIO: f32 = 20.0;
const ADAM_EPSILON: f64 = 1e-5;

/// PPO's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Ppo {
    /// Adam's step size.
    pub learning_rate: Schedule,
    /// Steps that each copy of the environment takes between updates.
    pub n_steps: usize,
    /// Samples in each gradient step. An epoch's last minibatch may be short.
    pub batch_size: usize,
    /// Passes over each rollout.
    pub n_epochs: usize,
    /// The discount.
    pub gamma: f64,
    /// How far advantages trust sampled returns (1) over the critic (0).
    pub gae_lambda: f64,
    /// How far the probability ratio may move from 1 and still be rewarded.
    pub clip_range: Schedule,
    /// How far a value may move from the rollout's and still be trained. It depends on the
    /// rewards' scale.
    pub clip_range_vf: Option<Schedule>,
    /// Give advantages zero mean and unit deviation.
    pub normalize_advantage: bool,
    /// The samples over which advantages are normalised.
    pub advantage_scope: AdvantageScope,
    /// The weight of the entropy bonus.
    pub ent_coef: f64,
    /// The weight of the value loss.
    pub vf_coef: f64,
    /// The limit on the norm of the whole gradient; `inf` for none.
    pub max_grad_norm: f64,
    /// End an update early, once a minibatch's approximate KL passes 1.5 times this.
    pub target_kl: Option<f64>,
    /// Log the exact KL(old ‖ new) as `train/kl`, which stores each step's distribution.
    pub log_kl: bool,
}

impl Default for Ppo {
    fn default() -> Self {
        Self {
            learning_rate: Schedule::Constant(3e-4),
            n_steps: 2_048,
            batch_size: 64,
            n_epochs: 10,
            gamma: 0.99,
            gae_lambda: 0.95,
            clip_range: Schedule::Constant(0.2),
            clip_range_vf: None,
            normalize_advantage: true,
            advantage_scope: AdvantageScope::Minibatch,
            ent_coef: 0.0,
            vf_coef: 0.5,
            max_grad_norm: 0.5,
            target_kl: None,
            log_kl: false,
        }
    }
}

impl Ppo {
    pub(crate) fn validate(&self, env: &EnvConfig) -> Result<()> {
        self.loop_settings().validate(env)?;
        self.learning_rate.validate("algo.learning_rate")?;
        self.clip_range.validate("algo.clip_range")?;
        self.clip_range_vf.as_ref().map_or(Ok(()), |range| range.validate("algo.clip_range_vf"))?;
        check::count("algo.batch_size", self.batch_size as u64)?;
        check::within("algo.n_epochs", self.n_epochs, 1..=10_000)?;
        check::finite("algo.ent_coef", self.ent_coef)?;
        check::non_negative("algo.vf_coef", self.vf_coef)?;
        check::positive("algo.max_grad_norm", self.max_grad_norm)?;
        self.target_kl.map_or(Ok(()), |target| check::positive("algo.target_kl", target))?;

        let rollout = self.n_steps * env.n_envs;
        let too_few = "is too small: one sample's normalised advantage is 0; raise it, or turn algo.normalize_advantage off";
        check::that(!self.normalize_advantage || rollout > 1, "algo.n_steps", too_few)?;
        check::that(
            !self.centres(AdvantageScope::Minibatch) || self.batch_size > 1,
            "algo.batch_size",
            too_few,
        )?;
        check::that(
            self.normalize_advantage || self.advantage_scope == Self::default().advantage_scope,
            "algo.advantage_scope",
            "has no effect unless algo.normalize_advantage is true",
        )
    }

    pub(crate) fn declare(
        &self,
        config: &Config,
        network: &ActorCritic,
        blueprint: &mut Blueprint,
    ) -> Box<dyn Learner> {
        let update = |blueprint: &mut Blueprint, samples: &Samples| {
            PpoUpdate::declare(self, network, blueprint, samples)
        };
        Box::new(OnPolicy::declare(self.loop_settings(), config, network, blueprint, update))
    }

    fn loop_settings(&self) -> LoopSettings {
        LoopSettings {
            n_steps: self.n_steps,
            gamma: self.gamma,
            gae_lambda: self.gae_lambda,
            centres_rollout: self.centres(AdvantageScope::Rollout),
            keeps_distributions: self.log_kl,
        }
    }

    fn centres(&self, scope: AdvantageScope) -> bool {
        self.normalize_advantage && self.advantage_scope == scope
    }
}

/// The pessimistic bound on each sample's policy improvement (equation 7). Inputs are `[batch]`.
fn clipped_objective(ratio: Tensor, advantage: Tensor, clip_range: Tensor) -> Tensor {
    let clipped = ratio.clamp(1.0 - clip_range, 1.0 + clip_range);
    (ratio * advantage).min(clipped * advantage)
}

/// The value, held within `clip_range` of the one that the rollout saw.
fn clipped_value(value: Tensor, old_value: Tensor, clip_range: Tensor) -> Tensor {
    old_value + (value - old_value).clamp(-clip_range, clip_range)
}

struct PpoUpdate {
    config: Ppo,
    gradient: Program,
    optimizer: Optimizer,
    clip_range: Variable,
    clip_range_vf: Variable,
    /// The latest minibatch's estimate.
    approx_kl: Variable,
    averages: Averages,
    learning_rate: f64,
    gradient_steps: u32,
    gradient_norm: f32,
}

impl PpoUpdate {
    fn declare(
        config: &Ppo,
        network: &ActorCritic,
        blueprint: &mut Blueprint,
        samples: &Samples,
    ) -> Self {
        let adam =
            Adam { epsilon: ADAM_EPSILON, max_norm: config.max_grad_norm, ..Adam::default() };
        let optimizer = blueprint.optimizer(network.weights, adam);
        let [clip_range, clip_range_vf, approx_kl] = [(); 3].map(|()| blueprint.scratch(&[]));
        let mut averages = Averages::declare(blueprint);
        let rollout = &samples.rollout;

        let gradient = blueprint.program(config.batch_size.min(rollout.shape.rows()), |outputs| {
            let now = network.forward(&rollout.observations.read());
            let log_ratio = now.policy.log_prob(rollout.actions.read()) - rollout.log_probs.read();
            let log_ratio = log_ratio.min(MAX_LOG_RATIO);
            let ratio = log_ratio.exp();

            let mut advantage = samples.advantages.read();
            if config.centres(AdvantageScope::Minibatch) {
                advantage = centred(advantage);
            }
            let mut value = now.value;
            if config.clip_range_vf.is_some() {
                value = clipped_value(value, rollout.value_column.read(), clip_range_vf.read());
            }

            let policy_loss = -clipped_objective(ratio, advantage, clip_range.read()).batch_mean();
            let value_loss = (value - samples.returns.read()).square().batch_mean();
            let entropy_loss = -now.policy.entropy().batch_mean();
            let loss = policy_loss
                + config.ent_coef as f32 * entropy_loss
                + config.vf_coef as f32 * value_loss;
            outputs.gradients(optimizer, loss);

            let kl_estimate = (ratio - 1.0 - log_ratio).batch_mean();
            outputs.assign(approx_kl, kl_estimate);

            let mut statistics = vec![
                ("train/loss", loss),
                ("train/policy_gradient_loss", policy_loss),
                ("train/value_loss", value_loss),
                ("train/entropy_loss", entropy_loss),
                ("train/approx_kl", kl_estimate),
                ("train/half_squared_log_ratio", 0.5 * log_ratio.square().batch_mean()),
                ("train/clip_fraction", clip_range.read().less((ratio - 1.0).abs()).batch_mean()),
            ];
            if let Some(distributions) = rollout.distributions {
                let old = network.actions.with_parameters(distributions.read());
                statistics.push(("train/kl", old.kl(&now.policy).batch_mean()));
            }
            averages.track(outputs, &statistics);
        });

        Self {
            config: config.clone(),
            gradient,
            optimizer,
            clip_range,
            clip_range_vf,
            approx_kl,
            averages,
            learning_rate: 0.0,
            gradient_steps: 0,
            gradient_norm: f32::NAN,
        }
    }
}

impl Update for PpoUpdate {
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        minibatches: &mut Minibatches,
        clock: &Clock,
    ) -> Result<()> {
        let config = &self.config;
        self.learning_rate = clock.read("algo.learning_rate", &config.learning_rate)?;
        executor
            .write(self.clip_range, &[clock.read("algo.clip_range", &config.clip_range)? as f32]);
        if let Some(clip_range_vf) = &config.clip_range_vf {
            executor.write(
                self.clip_range_vf,
                &[clock.read("algo.clip_range_vf", clip_range_vf)? as f32],
            );
        }
        self.averages.clear(executor);
        self.gradient_steps = 0;

        for _ in 0..config.n_epochs {
            for rows in minibatches.epoch(config.batch_size) {
                executor.run(self.gradient, rows);
                if config
                    .target_kl
                    .is_some_and(|target| f64::from(executor.scalar(self.approx_kl)) > 1.5 * target)
                {
                    return Ok(());
                }

                self.gradient_norm = executor.descend(self.optimizer, self.learning_rate);
                self.gradient_steps += 1;
                if !self.gradient_norm.is_finite() {
                    return Err(Error::diverged("the gradient is not finite"));
                }
            }
        }
        Ok(())
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.report(executor, metrics);
        metrics.set("train/learning_rate", self.learning_rate);
        metrics.set("train/clip_range", executor.scalar(self.clip_range));
        if self.config.clip_range_vf.is_some() {
            metrics.set("train/clip_range_vf", executor.scalar(self.clip_range_vf));
        }
        metrics.set("train/gradient_steps", self.gradient_steps);
        metrics.set("train/grad_norm", self.gradient_norm);
    }
}

#[cfg(test)]
mod tests;
