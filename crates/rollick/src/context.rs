//! What a method is told of the run that it is part of.

use crate::network::NetworkConfig;
use crate::settings::EnvConfig;

/// The settings that a method may depend on, besides its own.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Context<'a> {
    /// The seed from which every random stream is derived.
    pub seed: u64,
    /// The environment steps that the run was set up to take.
    pub steps: u64,
    /// The `[env]` table.
    pub env: &'a EnvConfig,
    /// The `[network]` table.
    pub network: &'a NetworkConfig,
    /// The algorithm's name.
    pub(crate) algo: &'static str,
    pub(crate) family: Family,
}

/// The algorithms that take the same add-ons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    PolicyGradient,
    /// A Q for each discrete action, in either loop.
    QLearning,
    ContinuousOffPolicy,
    Imitation,
}
