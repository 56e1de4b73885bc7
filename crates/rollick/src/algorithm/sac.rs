//! The soft actor-critic (Haarnoja et al. 2018), with Stable-Baselines3's settings.

use rollick_graph::{Blueprint, Tensor};

use super::off_policy::{
    Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, OwnNoise, Step, Temperature,
    Transitions, Update, settings, validate_own_rates,
};
use crate::network::{
    Activation, ActorAndCritics, Model, NetworkDefaults, NoiseDefaults, NoiseKind,
};
use crate::settings::{Schedule, Tuned, check};
use crate::{Context, Result};

settings! {
    /// SAC's settings.
    pub struct Sac {
        /// The actor's step size, in place of `learning_rate`.
        actor_learning_rate: Option<Schedule> = None,
        /// The critics' step size, in place of `learning_rate`.
        critic_learning_rate: Option<Schedule> = None,
        /// The critics. A target takes the smallest of their values.
        n_critics: usize = 2,
        /// The weight of the entropy: a number, `"auto"` to learn it from 1, or such as `"auto_0.1"`.
        ent_coef: Tuned = Tuned::Auto(None),
        /// The entropy that a learned weight aims for; `"auto"` is minus the number of actions.
        target_entropy: Tuned = Tuned::Auto(None),
        /// Gradient steps between updates of the target critics.
        target_update_interval: u64 = 1,
        /// Explore with smooth, state-dependent noise (gSDE).
        use_sde: bool = false,
        /// Steps between draws of that noise; -1 draws it only as an episode starts.
        sde_sample_freq: i64 = -1,
        /// Count those steps from each time that learning is due, and not from an episode's start.
        sde_follows_rollouts: bool = false,
        /// Explore with that noise in the warm-up too, in place of random actions.
        use_sde_at_warmup: bool = false,
    }
    common {
        learning_rate: Schedule::Constant(3e-4),
    }
}

impl OffPolicyAlgorithm for Sac {
    fn network(&self) -> NetworkDefaults {
        NetworkDefaults {
            hidden: &[256, 256],
            keeps_hidden_after_cnn: true,
            activation: Activation::Relu,
            noise: Some(NoiseDefaults { kind: NoiseKind::Off, decay: 1.0 }),
            ..NetworkDefaults::of(Model::Squashed {
                use_sde: self.use_sde,
                n_critics: self.n_critics,
            })
        }
    }

    /// Equations 5, 7 and 18.
    fn update<'a>(
        &'a self,
        networks: Networks<'a>,
        blueprint: &mut Blueprint,
    ) -> Result<Update<'a>> {
        let (online, target) = networks.get::<ActorAndCritics>()?;
        let temperature =
            Temperature::declare(blueprint, online, self.ent_coef, self.target_entropy);

        let bellman_target = move |batch: Transitions<'_>| {
            let soft_value = batch.next.value(|next| {
                let (action, log_prob) = online.sample(next, batch.noise);
                target.min_q(next, action) - temperature.alpha() * log_prob
            });
            batch.reward + batch.discount * soft_value
        };
        let critics = Step::new("critic", online.critic_weights, |batch| {
            let q = online.q_values(batch.now, batch.action);
            let loss = 0.5 * batch.td_loss(&q, Tensor::square);
            Loss::named("critic_loss", loss).with_statistic("q", q[0])
        });
        let actor = Step::new("actor", online.actor_weights, move |batch| {
            let (action, log_prob) = online.sample(batch.now, batch.noise);
            let loss = temperature.alpha() * log_prob - online.min_q(batch.now, action);
            Loss::named("actor_loss", loss.batch_mean())
        });
        let alpha = temperature.step(|batch| online.sample(batch.now, batch.noise).1);

        let interval = Every::GradientSteps(self.target_update_interval);
        Ok(Update::new(bellman_target)
            .step(critics.learning_rate(&self.critic_learning_rate))
            .step(actor.learning_rate(&self.actor_learning_rate).together_with(alpha))
            .polyak(target.critic_weights, online.critic_weights, interval)
            .with_scalar("ent_coef", move || temperature.alpha()))
    }

    fn own_noise(&self) -> OwnNoise {
        OwnNoise {
            period: if self.use_sde { self.sde_sample_freq.try_into().ok() } else { Some(1) },
            follows_rollouts: self.sde_follows_rollouts,
            is_for_warm_up: self.use_sde_at_warmup,
        }
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn validate(&self, _: Context<'_>) -> Result<()> {
        let is_fixed = matches!(self.ent_coef, Tuned::Fixed(_));
        let is_spare = is_fixed && self.learning_rate != Self::default().learning_rate;
        validate_own_rates(&self.actor_learning_rate, &self.critic_learning_rate, is_spare)?;
        check::count("algo.target_update_interval", self.target_update_interval)?;
        check::sde_period(self.use_sde, self.sde_sample_freq)?;
        if !self.use_sde {
            let changes = [
                ("algo.sde_follows_rollouts", self.sde_follows_rollouts),
                ("algo.use_sde_at_warmup", self.use_sde_at_warmup),
            ];
            check::unused(&changes, "unless algo.use_sde is true")?;
        }
        Temperature::validate(self.ent_coef, self.target_entropy)
    }
}
