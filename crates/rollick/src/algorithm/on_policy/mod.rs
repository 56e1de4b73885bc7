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

use crate::{Context, Result};

/// An algorithm for a stochastic policy and a critic of states.
pub trait OnPolicyAlgorithm: Send + Sync {
    /// How rollouts are collected, and turned into advantages.
    fn settings(&self) -> OnPolicySettings;

    /// Refuses any of its own settings that cannot work. The others have been checked.
    fn validate(&self, _context: Context<'_>) -> Result<()> {
        Ok(())
    }

    /// How the losses are minimised.
    fn optimization(&self) -> Optimization;

    /// What is minimised. It is traced at set-up, and not called in training.
    fn losses(&self, batch: &RolloutBatch<'_>) -> Losses;
}
