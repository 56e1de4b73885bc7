//! Twin delayed DDPG (Fujimoto et al. 2018), with Stable-Baselines3's settings: the smaller of two
//! critics, at a noisy action, and an actor that moves less often than they do.

use rollick_graph::{Blueprint, Tensor};

use super::ddpg::Ddpg;
use super::off_policy::{
    Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, Step, TargetSmoothing,
    Transitions, Update, settings, validate_own_rates,
};
use crate::network::{ActorAndCritics, Model, NetworkDefaults};
use crate::settings::{Schedule, check};
use crate::{Context, Result};

settings! {
    /// TD3's settings.
    pub struct Td3 {
        /// The actor's step size, in place of `learning_rate`.
        actor_learning_rate: Option<Schedule> = None,
        /// The critics' step size, in place of `learning_rate`.
        critic_learning_rate: Option<Schedule> = None,
        /// The critics. A target takes the smallest of their values.
        n_critics: usize = 2,
        /// The critics' steps for each step of the actor and the targets.
        policy_delay: u64 = 2,
        /// The deviation of the noise on a target's action.
        target_policy_noise: f64 = 0.2,
        /// The limit of that noise.
        target_noise_clip: f64 = 0.5,
    }
    common {}
}

impl OffPolicyAlgorithm for Td3 {
    fn network(&self) -> NetworkDefaults {
        let model = Model::Deterministic { n_critics: self.n_critics };
        NetworkDefaults { model, ..Ddpg::default().network() }
    }

    /// Algorithm 1.
    fn update<'a>(&'a self, networks: Networks<'a>, _: &mut Blueprint) -> Result<Update<'a>> {
        let (online, target) = networks.get::<ActorAndCritics>()?;

        let bellman_target = |batch: Transitions<'_>| {
            let next_value = batch.next.value(|next| {
                target.min_q(next, self.smoothing().apply(target.action(next), batch.noise))
            });
            batch.reward + batch.discount * next_value
        };
        let critics = Step::new("critic", online.critic_weights, |batch| {
            let q = online.q_values(batch.now, batch.action);
            Loss::named("critic_loss", batch.td_loss(&q, Tensor::square)).with_statistic("q", q[0])
        });
        let actor = Step::new("actor", online.actor_weights, |batch| {
            let first_q = online.q_values(batch.now, online.action(batch.now))[0];
            Loss::named("actor_loss", -first_q.batch_mean())
        });

        let delayed = Every::GradientSteps(self.policy_delay);
        Ok(Update::new(bellman_target)
            .step(critics.learning_rate(&self.critic_learning_rate))
            .step(actor.learning_rate(&self.actor_learning_rate).every(self.policy_delay))
            .polyak(target.critic_weights, online.critic_weights, delayed)
            .polyak(target.actor_weights, online.actor_weights, delayed))
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn validate(&self, _: Context<'_>) -> Result<()> {
        check::count("algo.policy_delay", self.policy_delay)?;
        self.smoothing().validate()?;

        let is_set = self.learning_rate != Self::default().learning_rate;
        validate_own_rates(&self.actor_learning_rate, &self.critic_learning_rate, is_set)
    }
}

impl Td3 {
    fn smoothing(&self) -> TargetSmoothing {
        TargetSmoothing { deviation: self.target_policy_noise, limit: self.target_noise_clip }
    }
}
