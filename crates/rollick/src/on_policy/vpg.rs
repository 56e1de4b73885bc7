//! The vanilla policy gradient (Williams 1992): one step on each rollout, against a baseline that
//! is trained separately.

use rollick_graph::{Blueprint, Executor, Program, Rows};

use super::baseline::StandAloneSettings;
use super::learner::OnPolicy;
use super::optimizer::{adam, policy_descent};
use super::samples::Samples;
use super::settings::{LoopSettings, refuse_for_linear_critic, settings};
use super::{Update, objective};
use crate::Result;
use crate::config::Config;
use crate::learning::{Averages, ScheduledOptimizer};
use crate::log::Metrics;
use crate::network::{ActorCritic, Builder};
use crate::run::Learner;
use crate::settings::{Clock, Schedule, check};

settings! {
    /// VPG's settings.
    pub struct Vpg {
        /// The step size of the policy's Adam.
        learning_rate: Schedule = Schedule::Constant(3e-3),
        /// The limit on the norm of the policy's gradient; `inf` for none.
        max_grad_norm: f64 = f64::INFINITY,
        /// The step size of the critic's Adam.
        critic_learning_rate: Schedule = Schedule::Constant(1e-3),
        /// The critic's passes over each rollout.
        n_critic_updates: usize = 10,
        /// Samples in each of the critic's steps.
        batch_size: usize = 128,
    }
    common { n_steps: 2_048, gae_lambda: 0.95, normalize_advantage: true }
}

impl Vpg {
    pub(crate) fn validate(&self, config: &Config) -> Result<()> {
        self.loop_settings().validate(config)?;
        self.learning_rate.validate("algo.learning_rate")?;
        check::positive("algo.max_grad_norm", self.max_grad_norm)?;

        let default = Self::default();
        let of_the_critic = [
            (
                "algo.critic_learning_rate",
                self.critic_learning_rate != default.critic_learning_rate,
            ),
            ("algo.n_critic_updates", self.n_critic_updates != default.n_critic_updates),
            ("algo.batch_size", self.batch_size != default.batch_size),
        ];
        refuse_for_linear_critic(config, &of_the_critic)
    }

    fn learner(
        &self,
        config: &Config,
        network: &ActorCritic,
        builder: &mut Builder<'_>,
    ) -> Result<Box<dyn Learner>> {
        OnPolicy::declare(self.loop_settings(), config, network, builder, |blueprint, samples| {
            let rule = adam(self.max_grad_norm);
            let descent = policy_descent(blueprint, network, samples, rule, &self.learning_rate);
            PolicyGradient::declare(blueprint, network, samples, descent, 0.0)
        })
    }

    fn loop_settings(&self) -> LoopSettings {
        let critic = StandAloneSettings {
            learning_rate: ("algo.critic_learning_rate", self.critic_learning_rate.clone()),
            passes: self.n_critic_updates,
            batch_size: self.batch_size,
        };
        LoopSettings { stand_alone_critic: Some(critic), ..self.common() }
    }
}

/// One gradient step on the whole rollout.
pub struct PolicyGradient {
    gradient: Program,
    descent: ScheduledOptimizer,
    averages: Averages,
}

impl PolicyGradient {
    /// `vf_coef` weighs the value loss, if the critic is not trained separately.
    pub fn declare(
        blueprint: &mut Blueprint,
        network: &ActorCritic,
        samples: &Samples,
        descent: ScheduledOptimizer,
        vf_coef: f64,
    ) -> Self {
        let mut averages = Averages::declare(blueprint);
        let gradient = samples.program(blueprint, network, usize::MAX, |outputs, now| {
            let objective = |log_prob| objective::vanilla(log_prob, samples.advantage());
            let mut loss = now.penalties.added_to(-samples.gain(&now, objective));
            let mut statistics = vec![
                ("train/policy_loss", -objective(samples.log_prob(&now)).batch_mean()),
                ("train/entropy_loss", -now.trained.policy.entropy().batch_mean()),
            ];
            statistics.extend(now.penalties.statistics());

            if samples.trains_critic {
                let value_loss = samples.value_loss(samples.estimate(&now));
                loss = loss + vf_coef as f32 * value_loss;
                statistics.push(("train/value_loss", value_loss));
            }
            outputs.gradients(descent.optimizer, samples.bonuses.with_joint_losses(loss));
            averages.track(outputs, &statistics);
        });
        Self { gradient, descent, averages }
    }
}

impl Update for PolicyGradient {
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        clock: &Clock,
    ) -> Result<()> {
        self.descent.clear();
        self.averages.clear(executor);
        let rows = samples.take_every(executor, 1);
        executor.run(self.gradient, Rows::Indices(rows));
        self.descent.step(executor, clock)
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.report(executor, metrics);
        self.descent.report(metrics);
    }
}
