//! Declaring the network that a policy's description asks for.

use std::sync::Arc;

use super::actor_critic::ActorCritic;
use super::builder::Builder;
use super::interface::Network;
use super::off_policy::{ActorAndCritics, ModuleNetwork, OffPolicyNetwork, QNetwork, Quadratic};
use super::preprocessor::Preprocessor;
use super::spec::{Model, PolicySpec};
use crate::{Error, Result};

impl PolicySpec {
    pub fn declare(&self, builder: &mut Builder<'_>) -> Result<Arc<dyn Network>> {
        let preprocessor = Preprocessor::declare(builder, self)?;
        Ok(match self.model {
            Model::ActorCritic { .. } | Model::EpsilonGreedy => {
                Arc::new(ActorCritic::declare(builder, self, preprocessor)?)
            }
            _ => Arc::new(self.declare_off_policy(builder, preprocessor)?),
        })
    }

    pub fn declare_off_policy(
        &self,
        builder: &mut Builder<'_>,
        preprocessor: Preprocessor,
    ) -> Result<Arc<dyn OffPolicyNetwork>> {
        Ok(match self.model {
            Model::Q { .. } => Arc::new(QNetwork::declare(builder, self, preprocessor)?),
            Model::Deterministic { .. }
            | Model::Squashed { .. }
            | Model::Quantiles { .. }
            | Model::Renormalized { .. }
            | Model::Sale { .. } => {
                Arc::new(ActorAndCritics::declare(builder, self, preprocessor)?)
            }
            Model::Quadratic { .. } => Arc::new(Quadratic::declare(builder, self, preprocessor)?),
            Model::Module => Arc::new(ModuleNetwork::declare(builder, self, preprocessor)?),
            Model::ActorCritic { .. } | Model::EpsilonGreedy => {
                let problem = format!("is {}, whose network is for on-policy learning", self.algo);
                return Err(Error::setting("algo.name", problem));
            }
        })
    }
}
