//! The kinds of network. A policy file names one, and needs no algorithm to rebuild it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Network;
use super::actor_critic::ActorCritic;
use super::builder::Builder;
use super::control::{ActorAndCritics, NafPolicy, QNetwork, Quadratic};
use crate::Result;
use crate::policy::PolicySpec;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Model {
    /// A distribution over actions, and V.
    ActorCritic { use_sde: bool },
    /// A Q for each discrete action.
    Q { dueling: bool, noisy: bool },
    /// An action, and one or two critics of actions.
    Deterministic { twin: bool },
    /// A squashed Gaussian, and two critics of actions.
    Squashed { use_sde: bool },
    /// A Q that is quadratic in the action.
    Quadratic { policy: NafPolicy, temperature: f64, has_baseline: bool, learns_q: bool },
}

impl Model {
    pub fn declare(builder: &mut Builder<'_>, spec: &PolicySpec) -> Result<Arc<dyn Network>> {
        Ok(match spec.model {
            Self::ActorCritic { .. } => Arc::new(ActorCritic::declare(builder, spec)?),
            Self::Q { .. } => Arc::new(QNetwork::declare(builder, spec)?),
            Self::Deterministic { .. } | Self::Squashed { .. } => {
                Arc::new(ActorAndCritics::declare(builder, spec)?)
            }
            Self::Quadratic { .. } => Arc::new(Quadratic::declare(builder, spec)?),
        })
    }

    pub fn uses_sde(self) -> bool {
        matches!(self, Self::ActorCritic { use_sde: true } | Self::Squashed { use_sde: true })
    }
}
