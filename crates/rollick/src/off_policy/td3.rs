//! Twin delayed DDPG (Fujimoto et al. 2018), with Stable-Baselines3's settings: the smaller of two
//! critics, at a noisy action, and an actor that moves less often than they do.

use super::ddpg::{Deterministic, demands};
use super::settings::{OwnRates, settings};
use crate::Result;
use crate::config::{Config, Declared};
use crate::network::{Builder, NetworkDefaults, PolicySpec};
use crate::settings::{Schedule, check};

settings! {
    /// TD3's settings.
    pub struct Td3 {
        /// The actor's step size, in place of `learning_rate`.
        actor_learning_rate: Option<Schedule> = None,
        /// The critics' step size, in place of `learning_rate`.
        critic_learning_rate: Option<Schedule> = None,
        /// The critics' steps for each step of the actor and the targets.
        policy_delay: u64 = 2,
        /// The deviation of the noise on a target's action.
        target_policy_noise: f64 = 0.2,
        /// The limit of that noise.
        target_noise_clip: f64 = 0.5,
    }
    common {}
}

impl Td3 {
    pub(crate) fn validate(&self, _: &Config) -> Result<()> {
        self.method().validate()?;
        check::count("algo.policy_delay", self.policy_delay)?;
        check::non_negative("algo.target_policy_noise", self.target_policy_noise)?;
        check::non_negative("algo.target_noise_clip", self.target_noise_clip)
    }

    pub(crate) fn demands(&self) -> NetworkDefaults {
        demands(true)
    }

    pub(crate) fn declare(
        &self,
        config: &Config,
        spec: &PolicySpec,
        builder: &mut Builder<'_>,
    ) -> Result<Declared> {
        self.method().declare(config, spec, builder)
    }

    fn method(&self) -> Deterministic<'_> {
        Deterministic {
            settings: self.common(),
            rates: OwnRates {
                actor: &self.actor_learning_rate,
                critic: &self.critic_learning_rate,
            },
            policy_delay: self.policy_delay,
            smoothing: Some([self.target_policy_noise, self.target_noise_clip]),
        }
    }
}
