//! The recurrent deterministic policy gradient (Heess et al. 2015): DDPG with memory, trained on
//! whole episodes. Memory is part of the loop, so only the defaults are its own.

use super::ddpg::{Deterministic, demands};
use super::settings::{LoopSettings, OwnRates, settings};
use crate::Result;
use crate::config::{Config, Declared};
use crate::network::{Builder, NetworkDefaults, NoiseDefaults, NoiseKind, PolicySpec};
use crate::settings::{Interval, Schedule};

settings! {
    /// RDPG's settings.
    pub struct Rdpg {
        /// The actor's step size, in place of `learning_rate`.
        actor_learning_rate: Option<Schedule> = None,
        /// The critic's step size, in place of `learning_rate`.
        critic_learning_rate: Option<Schedule> = None,
    }
    common {
        buffer_size: 20_000,
        learning_starts: Interval::Episodes(30),
        train_freq: Interval::Episodes(1),
        gradient_steps: 20,
        batch_size: 10,
        gamma: 0.98,
    }
}

impl Rdpg {
    pub(crate) fn validate(&self, _: &Config) -> Result<()> {
        self.method().validate()
    }

    pub(crate) fn demands(&self) -> NetworkDefaults {
        NetworkDefaults {
            hidden: &[64],
            memory_size: Some(64),
            sequence_length: 200,
            noise: Some(NoiseDefaults { kind: NoiseKind::Ou, decay: 0.99 }),
            ..demands(false)
        }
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
            settings: LoopSettings { batches_sequences: true, ..self.common() },
            rates: OwnRates {
                actor: &self.actor_learning_rate,
                critic: &self.critic_learning_rate,
            },
            policy_delay: 1,
            smoothing: None,
        }
    }
}
