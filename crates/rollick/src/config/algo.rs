//! The list of algorithms.

use rollick_graph::Blueprint;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Result;
use crate::config::{A2c, Config, Ppo, Trpo, Vpg};
use crate::network::ActorCritic;
use crate::run::Learner;

/// What an algorithm needs of the network.
pub(crate) struct Demands {
    pub use_sde: bool,
    /// Whether the critic may share weights with the actor.
    pub may_share_weights: bool,
}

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

            pub(crate) fn demands(&self) -> Demands {
                match self {
                    $(Self::$type(algo) => algo.demands(),)*
                }
            }

            pub(crate) fn declare(&self, config: &Config, network: &ActorCritic, blueprint: &mut Blueprint) -> Box<dyn Learner> {
                match self {
                    $(Self::$type(algo) => algo.declare(config, network, blueprint),)*
                }
            }
        }
    };
}

algorithms! {
    "ppo" => Ppo: "Proximal policy optimisation: on-policy, for any action space",
    "a2c" => A2c: "Advantage actor-critic: one step on each short rollout",
    "vpg" => Vpg: "Vanilla policy gradient: the simplest, with a baseline fitted apart",
    "trpo" => Trpo: "Trust region policy optimisation: natural-gradient steps of bounded KL",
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
