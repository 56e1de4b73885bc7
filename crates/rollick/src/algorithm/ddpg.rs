//! The deep deterministic policy gradient (Lillicrap et al. 2016), with Stable-Baselines3's
//! settings.

use rollick_graph::{Blueprint, Tensor};

use super::off_policy::{
    Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, Step, Transitions, Update,
    settings, validate_own_rates,
};
use crate::network::{
    Activation, ActorAndCritics, Model, NetworkDefaults, NoiseDefaults, NoiseKind,
};
use crate::settings::Schedule;
use crate::{Context, Result};

settings! {
    /// DDPG's settings.
    pub struct Ddpg {
        /// The actor's step size, in place of `learning_rate`.
        actor_learning_rate: Option<Schedule> = None,
        /// The critic's step size, in place of `learning_rate`.
        critic_learning_rate: Option<Schedule> = None,
        /// The critics. A target takes the smallest of their values.
        n_critics: usize = 1,
    }
    common {}
}

impl OffPolicyAlgorithm for Ddpg {
    fn network(&self) -> NetworkDefaults {
        NetworkDefaults {
            hidden: &[400, 300],
            keeps_hidden_after_cnn: true,
            activation: Activation::Relu,
            noise: Some(NoiseDefaults { kind: NoiseKind::Gaussian, decay: 1.0 }),
            ..NetworkDefaults::of(Model::Deterministic { n_critics: self.n_critics })
        }
    }

    fn update<'a>(&'a self, networks: Networks<'a>, _: &mut Blueprint) -> Result<Update<'a>> {
        update(networks, &self.actor_learning_rate, &self.critic_learning_rate)
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn validate(&self, _: Context<'_>) -> Result<()> {
        let is_set = self.learning_rate != Self::default().learning_rate;
        validate_own_rates(&self.actor_learning_rate, &self.critic_learning_rate, is_set)
    }
}

/// Algorithm 1.
pub(super) fn update<'a>(
    networks: Networks<'a>,
    actor_rate: &Option<Schedule>,
    critic_rate: &Option<Schedule>,
) -> Result<Update<'a>> {
    let (online, target) = networks.get::<ActorAndCritics>()?;

    let bellman_target = |batch: Transitions<'_>| {
        let next_value = batch.next.value(|next| target.min_q(next, target.action(next)));
        batch.reward + batch.discount * next_value
    };
    let critic = Step::new("critic", online.critic_weights, |batch| {
        let q = online.q_values(batch.now, batch.action);
        Loss::named("critic_loss", batch.td_loss(&q, Tensor::square)).with_statistic("q", q[0])
    });
    let actor = Step::new("actor", online.actor_weights, |batch| {
        let q = online.q_values(batch.now, online.action(batch.now))[0];
        Loss::named("actor_loss", -q.batch_mean())
    });

    Ok(Update::new(bellman_target)
        .step(critic.learning_rate(critic_rate))
        .step(actor.learning_rate(actor_rate))
        .polyak(target.critic_weights, online.critic_weights, Every::GradientSteps(1))
        .polyak(target.actor_weights, online.actor_weights, Every::GradientSteps(1)))
}
