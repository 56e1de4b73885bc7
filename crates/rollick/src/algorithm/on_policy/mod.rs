//! Algorithms that learn from a rollout of the present policy, and then discard it.

mod batch;
mod entropy;
mod optimization;
mod settings;

pub use batch::{Losses, RolloutBatch};
pub use entropy::{EntropyEstimate, EntropyMode};
pub use optimization::{AdvantageScope, Epochs, Optimization, SeparateCritic, TrustRegion, adam};
pub use settings::{CriticTarget, OnPolicySettings};

pub(crate) use entropy::Entropy;
pub(crate) use optimization::PolicyUpdate;
pub(super) use settings::{refuse_for_linear_critic, settings};

use crate::network::{Model, NetworkDefaults};
use crate::{Context, Result};

/// An algorithm for a stochastic policy and a critic of states.
pub trait OnPolicyAlgorithm: Send + Sync {
    /// How rollouts are collected, and turned into advantages.
    fn settings(&self) -> OnPolicySettings;

    /// Refuses any of its own settings that cannot work.
    fn validate(&self, _context: Context<'_>) -> Result<()> {
        Ok(())
    }

    /// The network that it trains.
    fn network(&self) -> NetworkDefaults {
        NetworkDefaults {
            may_share_weights: self.optimization().critic.is_none(),
            ..NetworkDefaults::of(Model::ActorCritic { use_sde: self.settings().use_sde })
        }
    }

    /// How the losses are minimised.
    fn optimization(&self) -> Optimization;

    /// What is minimised. It is traced at set-up, and not called in training.
    fn losses(&self, batch: &RolloutBatch<'_>) -> Losses;
}
