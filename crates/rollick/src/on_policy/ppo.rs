//! Proximal policy optimisation (Schulman et al. 2017), with Stable-Baselines3's settings.

use rollick_graph::{Blueprint, Executor, Program, Rows, Variable};

use super::Update;
use super::advantage::AdvantageScope;
use super::baseline::StandAloneSettings;
use super::learner::OnPolicy;
use super::objective::{self, Objective};
use super::optimizer::{adam, policy_descent};
use super::samples::Samples;
use super::settings::{LoopSettings, TOO_FEW_TO_NORMALIZE, refuse_for_linear_critic, settings};
use crate::Result;
use crate::config::Config;
use crate::learning::{Averages, ScheduledOptimizer};
use crate::log::Metrics;
use crate::network::{ActorCritic, Builder};
use crate::run::Learner;
use crate::settings::{Clock, Schedule, check};

settings! {
    /// PPO's settings.
    pub struct Ppo {
        /// Adam's step size.
        learning_rate: Schedule = Schedule::Constant(3e-4),
        /// Samples in each gradient step; with memory, rounded to whole sequences. An epoch's last
        /// minibatch may be short.
        batch_size: usize = 64,
        /// Passes over each rollout.
        n_epochs: usize = 10,
        /// What the policy maximises.
        objective: Objective = Objective::Clip,
        /// How far the probability ratio may move from 1 and still be rewarded.
        clip_range: Schedule = Schedule::Constant(0.2),
        /// How far a value may move from the rollout's and still be trained. It depends on the
        /// rewards' scale.
        clip_range_vf: Option<Schedule> = None,
        /// The samples over which advantages are normalised or made positive.
        advantage_scope: AdvantageScope = AdvantageScope::Minibatch,
        /// The weight of the value loss.
        vf_coef: f64 = 0.5,
        /// The limit on the norm of the whole gradient; `inf` for none.
        max_grad_norm: f64 = 0.5,
        /// End an update early, once a minibatch's approximate KL passes 1.5 times this.
        target_kl: Option<f64> = None,
        /// Passes in which the critic is fitted by an optimiser of its own. With 0, the policy's
        /// loss trains it.
        n_critic_updates: usize = 0,
        /// The step size of the critic's own optimiser.
        critic_learning_rate: Schedule = Schedule::Constant(1e-3),
    }
    common { n_steps: 2_048, gae_lambda: 0.95, normalize_advantage: true }
}

impl Ppo {
    pub(crate) fn validate(&self, config: &Config) -> Result<()> {
        self.loop_settings().validate(config)?;
        self.learning_rate.validate("algo.learning_rate")?;
        self.clip_range.validate("algo.clip_range")?;
        self.clip_range_vf.as_ref().map_or(Ok(()), |range| range.validate("algo.clip_range_vf"))?;
        check::count("algo.batch_size", self.batch_size as u64)?;
        check::within("algo.n_epochs", self.n_epochs, 1..=10_000)?;
        check::non_negative("algo.vf_coef", self.vf_coef)?;
        check::positive("algo.max_grad_norm", self.max_grad_norm)?;
        self.target_kl.map_or(Ok(()), |target| check::positive("algo.target_kl", target))?;

        let default = Self::default();
        let by_minibatch = self.advantage_scope == AdvantageScope::Minibatch;
        check::that(
            !(self.normalize_advantage && by_minibatch) || self.batch_size > 1,
            "algo.batch_size",
            TOO_FEW_TO_NORMALIZE,
        )?;
        check::that(
            self.normalize_advantage || self.positive_advantage || by_minibatch,
            "algo.advantage_scope",
            "has no effect unless algo.normalize_advantage or algo.positive_advantage is true",
        )?;
        check::that(
            self.objective == Objective::Clip || self.clip_range == default.clip_range,
            "algo.clip_range",
            "has no effect unless algo.objective is \"clip\"",
        )?;
        self.validate_critic(config)
    }

    fn validate_critic(&self, config: &Config) -> Result<()> {
        let (default, stands_alone) = (Self::default(), self.n_critic_updates > 0);
        let in_loss = [
            ("algo.vf_coef", self.vf_coef != default.vf_coef),
            ("algo.clip_range_vf", self.clip_range_vf.is_some()),
        ];
        refuse_for_linear_critic(config, &in_loss)?;
        refuse_for_linear_critic(config, &[("algo.n_critic_updates", stands_alone)])?;

        if stands_alone {
            check::unused(
                &in_loss,
                "on a critic that is trained separately (algo.n_critic_updates)",
            )?;
        }
        check::that(
            stands_alone || self.critic_learning_rate == default.critic_learning_rate,
            "algo.critic_learning_rate",
            "has no effect unless algo.n_critic_updates is above 0",
        )?;
        check::that(
            !config.network.q_head || self.clip_range_vf.is_none(),
            "algo.clip_range_vf",
            "cannot be used with network.q_head: a rollout keeps V, and the loss is on Q",
        )
    }

    fn learner(
        &self,
        config: &Config,
        network: &ActorCritic,
        builder: &mut Builder<'_>,
    ) -> Result<Box<dyn Learner>> {
        OnPolicy::declare(self.loop_settings(), config, network, builder, |blueprint, samples| {
            PpoUpdate::declare(self, network, blueprint, samples)
        })
    }

    fn loop_settings(&self) -> LoopSettings {
        let stand_alone_critic = (self.n_critic_updates > 0).then(|| StandAloneSettings {
            learning_rate: ("algo.critic_learning_rate", self.critic_learning_rate.clone()),
            passes: self.n_critic_updates,
            batch_size: self.batch_size,
        });
        LoopSettings { stand_alone_critic, largest_batch: self.batch_size, ..self.common() }
    }
}

struct PpoUpdate {
    config: Ppo,
    gradient: Program,
    descent: ScheduledOptimizer,
    clip_range: Variable,
    clip_range_vf: Variable,
    /// The latest minibatch's estimate.
    approx_kl: Variable,
    averages: Averages,
}

impl PpoUpdate {
    fn declare(
        config: &Ppo,
        network: &ActorCritic,
        blueprint: &mut Blueprint,
        samples: &Samples,
    ) -> Self {
        let rule = adam(config.max_grad_norm);
        let descent = policy_descent(blueprint, network, samples, rule, &config.learning_rate);
        let [clip_range, clip_range_vf, approx_kl] = [(); 3].map(|()| blueprint.scratch(&[]));
        let mut averages = Averages::declare(blueprint);

        let gradient = samples.program(blueprint, network, config.batch_size, |outputs, now| {
            let log_ratio_of = |log_prob| objective::log_ratio(log_prob, samples.old_log_prob());
            let objective = |log_prob| {
                let (ratio, advantage) = (log_ratio_of(log_prob).exp(), samples.advantage());
                match config.objective {
                    Objective::Clip => objective::clipped(ratio, advantage, clip_range.read()),
                    Objective::Surrogate => objective::surrogate(ratio, advantage),
                    Objective::Vanilla => objective::vanilla(log_prob, advantage),
                }
            };
            let mut loss = now.penalties.added_to(-samples.gain(&now, objective));

            let log_ratio = log_ratio_of(samples.log_prob(&now));
            let ratio = log_ratio.exp();
            let kl_estimate = (ratio - 1.0 - log_ratio).batch_mean();
            let mut statistics = vec![
                ("train/policy_gradient_loss", -objective(samples.log_prob(&now)).batch_mean()),
                ("train/entropy_loss", -now.trained.policy.entropy().batch_mean()),
                ("train/approx_kl", kl_estimate),
                ("train/half_squared_log_ratio", 0.5 * log_ratio.square().batch_mean()),
                ("train/clip_fraction", clip_range.read().less((ratio - 1.0).abs()).batch_mean()),
            ];

            if samples.trains_critic {
                let mut value = samples.estimate(&now);
                if config.clip_range_vf.is_some() {
                    value =
                        objective::clipped_value(value, samples.old_value(), clip_range_vf.read());
                }
                let value_loss = samples.value_loss(value);
                loss = loss + config.vf_coef as f32 * value_loss;
                statistics.push(("train/value_loss", value_loss));
            }

            statistics.push(("train/loss", loss));
            statistics.extend(now.penalties.statistics());
            outputs.gradients(descent.optimizer, samples.bonuses.with_joint_losses(loss));
            outputs.assign(approx_kl, kl_estimate);
            averages.track(outputs, &statistics);
        });

        let config = config.clone();
        Self { config, gradient, descent, clip_range, clip_range_vf, approx_kl, averages }
    }
}

impl Update for PpoUpdate {
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        clock: &Clock,
    ) -> Result<()> {
        let config = &self.config;
        self.descent.clear();
        self.averages.clear(executor);
        let clip_range = clock.read("algo.clip_range", &config.clip_range)?;
        executor.write(self.clip_range, &[clip_range as f32]);
        if let Some(schedule) = &config.clip_range_vf {
            executor
                .write(self.clip_range_vf, &[clock.read("algo.clip_range_vf", schedule)? as f32]);
        }

        for _ in 0..config.n_epochs {
            for rows in samples.minibatches.epoch(config.batch_size) {
                samples.regularizers.before_learning(executor, rows);
                if config.advantage_scope == AdvantageScope::Minibatch {
                    let raw = samples.regularizers.targets(&samples.advantages.raw, rows);
                    samples.advantages.rescale_over(executor, raw);
                }
                executor.run(self.gradient, Rows::Indices(rows));

                let exceeds = |target| f64::from(executor.scalar(self.approx_kl)) > 1.5 * target;
                if config.target_kl.is_some_and(exceeds) {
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
        metrics.set("train/clip_range", executor.scalar(self.clip_range));
        if self.config.clip_range_vf.is_some() {
            metrics.set("train/clip_range_vf", executor.scalar(self.clip_range_vf));
        }
    }
}
