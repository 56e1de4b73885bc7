//! The recurrent deterministic policy gradient (Heess et al. 2015): DDPG with memory, trained on
//! whole episodes. Memory is part of the loop, so only the defaults are its own.

use rollick_graph::Blueprint;

use super::ddpg::{self, Ddpg};
use super::off_policy::{
    Networks, OffPolicyAlgorithm, OffPolicySettings, Update, settings, validate_own_rates,
};
use crate::network::{NetworkDefaults, NoiseDefaults, NoiseKind};
use crate::settings::{Interval, Schedule};
use crate::{Context, Result};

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

impl OffPolicyAlgorithm for Rdpg {
    fn network(&self) -> NetworkDefaults {
        NetworkDefaults {
            hidden: &[64],
            memory_size: Some(64),
            sequence_length: 200,
            noise: Some(NoiseDefaults { kind: NoiseKind::Ou, decay: 0.99 }),
            ..Ddpg::default().network()
        }
    }

    fn update<'a>(&'a self, networks: Networks<'a>, _: &mut Blueprint) -> Result<Update<'a>> {
        ddpg::update(networks, &self.actor_learning_rate, &self.critic_learning_rate)
    }

    fn batches_sequences(&self) -> bool {
        true
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn validate(&self, _: Context<'_>) -> Result<()> {
        let is_set = self.learning_rate != Self::default().learning_rate;
        validate_own_rates(&self.actor_learning_rate, &self.critic_learning_rate, is_set)
    }
}
