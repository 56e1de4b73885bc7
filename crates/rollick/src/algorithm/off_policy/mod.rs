//! Algorithms that learn from samples of a replay buffer.

mod batch;
mod settings;
mod smoothing;
mod temperature;
mod update;

use std::any::{Any, type_name};

use rollick_graph::Blueprint;

pub use batch::{Loss, Next, ReplayBatch, Transitions, huber};
pub use settings::OffPolicySettings;
pub use update::{Every, Step, Update};

pub(crate) use batch::{EpisodeBatch, NextValue};
pub(super) use settings::{settings, validate_own_rates};
pub(super) use smoothing::TargetSmoothing;
pub(super) use temperature::Temperature;
pub(crate) use update::{EpisodeLoss, Episodes, LONGEST_EPISODE, Part, TargetNetwork};

use crate::network::{NetworkDefaults, OffPolicyNetwork};
use crate::{Context, Error, Result};

/// An algorithm that fits Q to a Bellman target.
pub trait OffPolicyAlgorithm: Send + Sync {
    /// What replay keeps, and how often it is learned from.
    fn settings(&self) -> OffPolicySettings;

    /// Those that it has by default. One that differs from these must have an effect.
    fn default_settings(&self) -> OffPolicySettings {
        OffPolicySettings::default()
    }

    /// Refuses any of its own settings that cannot work. The others have been checked.
    fn validate(&self, _context: Context<'_>) -> Result<()> {
        Ok(())
    }

    /// The network that it trains.
    fn network(&self) -> NetworkDefaults;

    /// Its Bellman target and its losses. Any weights besides the networks' go in `blueprint`.
    fn update<'a>(
        &'a self,
        networks: Networks<'a>,
        blueprint: &mut Blueprint,
    ) -> Result<Update<'a>>;

    /// Whether `batch_size` counts sequences rather than samples.
    fn batches_sequences(&self) -> bool {
        false
    }

    /// When the policy's own noise is drawn.
    fn own_noise(&self) -> OwnNoise {
        OwnNoise { period: Some(1), follows_rollouts: false, is_for_warm_up: false }
    }
}

/// When a stochastic policy draws the noise that it explores with.
#[derive(Clone, Copy, Debug)]
pub struct OwnNoise {
    /// The steps for which a draw lasts. With `None`, it lasts until the count starts again.
    pub period: Option<u64>,
    /// Whether the count starts again each time that learning is due, and not with each episode.
    pub follows_rollouts: bool,
    /// Whether the policy acts in the warm-up too, in place of random actions.
    pub is_for_warm_up: bool,
}

/// The network that is trained, and its target network. A model that has none is its own.
#[derive(Clone, Copy)]
pub struct Networks<'a> {
    pub(crate) online: &'a dyn OffPolicyNetwork,
    pub(crate) target: &'a dyn OffPolicyNetwork,
}

impl<'a> Networks<'a> {
    /// `(online, target)`, as the type that the algorithm's [`Model`](crate::network::Model) names.
    pub fn get<N: Any>(self) -> Result<(&'a N, &'a N)> {
        let typed = |network: &'a dyn Any| network.downcast_ref();
        typed(self.online).zip(typed(self.target)).ok_or_else(|| {
            let problem = format!("asks for a {}, but names another model", type_name::<N>());
            Error::setting("algo", problem)
        })
    }
}
