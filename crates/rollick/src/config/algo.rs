//! The list of algorithms.

use rollick_graph::Blueprint;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Result;
use crate::config::{Config, EnvConfig, Ppo};
use crate::network::ActorCritic;
use crate::run::Learner;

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

            /// The name that selects this algorithm.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$type(_) => $name,)*
                }
            }

            pub(crate) fn validate(&self, env: &EnvConfig) -> Result<()> {
                match self {
                    $(Self::$type(algo) => algo.validate(env),)*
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
