//! The list of algorithms.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::root::Config;
use crate::Result;
use crate::context::Family;
use crate::imitation::Bc;
use crate::network::{Builder, Model, Network, NetworkDefaults, PolicySpec};
use crate::off_policy::{Ddpg, Dqn, Naf, Rdpg, Sac, Td3};
use crate::on_policy::{A2c, Ppo, Trpo, Vpg};
use crate::run::Learner;

/// An algorithm's network, and the loop that trains it.
pub(crate) type Declared = (Arc<dyn Network>, Box<dyn Learner>);

macro_rules! algorithms {
    ($($name:literal => $type:ident: $summary:literal,)*) => {
        /// An algorithm with its settings. In a config, `name` picks which.
        #[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
        #[serde(tag = "name")]
        #[non_exhaustive]
        pub enum Algo {
            $(#[doc = $summary] #[serde(rename = $name)] $type($type),)*
        }

        /// Serde's own handling of a tag buffers the table, and with it would go the config
        /// reader's lenient counts and its paths in errors. That reader finds `name` itself.
        #[derive(Deserialize)]
        #[serde(remote = "Algo")]
        #[allow(dead_code)]
        enum Named {
            $(#[serde(rename = $name)] $type($type),)*
        }

        impl Algo {
            /// Each algorithm's name, and what it is in a line.
            #[doc(hidden)]
            pub const ALL: &[(&str, &str)] = &[$(($name, $summary)),*];

            /// Each algorithm with its defaults.
            pub(crate) fn defaults() -> Vec<Self> {
                vec![$(Self::$type($type::default())),*]
            }

            /// The name that selects this algorithm.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$type(_) => $name,)*
                }
            }

            pub(crate) fn validate(&self, config: &Config) -> Result<()> {
                match self {
                    $(Self::$type(algo) => algo.validate(config),)*
                }
            }

            pub(crate) fn demands(&self) -> NetworkDefaults {
                match self {
                    $(Self::$type(algo) => algo.demands(),)*
                }
            }

            pub(crate) fn declare(&self, config: &Config, spec: &PolicySpec, builder: &mut Builder<'_>) -> Result<Declared> {
                match self {
                    $(Self::$type(algo) => algo.declare(config, spec, builder),)*
                }
            }
        }
    };
}

algorithms! {
    "ppo" => Ppo: "Proximal policy optimisation: on-policy, for any action space",
    "a2c" => A2c: "Advantage actor-critic: one step on each short rollout",
    "vpg" => Vpg: "Vanilla policy gradient: the simplest, with a baseline trained separately",
    "trpo" => Trpo: "Trust region policy optimisation: natural-gradient steps of bounded KL",
    "dqn" => Dqn: "Deep Q-learning: off-policy, for one discrete action",
    "sac" => Sac: "Soft actor-critic: off-policy, for continuous actions",
    "td3" => Td3: "Twin delayed DDPG: off-policy and deterministic, for continuous actions",
    "ddpg" => Ddpg: "Deep deterministic policy gradient: TD3's simpler forerunner",
    "rdpg" => Rdpg: "Recurrent DDPG, trained on whole episodes",
    "naf" => Naf: "Normalised advantage functions: Q-learning for continuous actions",
    "bc" => Bc: "Behaviour cloning: imitation of recorded demonstrations",
}

impl Algo {
    pub(crate) fn family(&self) -> Family {
        match (self, self.demands().model) {
            (Self::Bc(_), _) => Family::Imitation,
            (_, Model::ActorCritic { .. }) => Family::OnPolicy,
            (_, Model::Q { .. }) => Family::DiscreteOffPolicy,
            _ => Family::ContinuousOffPolicy,
        }
    }
}

impl Default for Algo {
    fn default() -> Self {
        Self::Ppo(Ppo::default())
    }
}

impl<'de> Deserialize<'de> for Algo {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Named::deserialize(deserializer)
    }
}
