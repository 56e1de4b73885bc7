//! The `[network.critic]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::encoder::Encoder;
use super::layers::{Activation, Layer};
use crate::settings::word_or;

/// How the critic relates to the actor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Critic {
    /// The same layers and memory as the actor, with weights of its own.
    Copy,
    /// A second head on the actor's last hidden layer.
    Shared,
    /// A head on the spatial mean of the actor's last feature map.
    Gap,
    /// Ridge regression on the observation, its square and the episode's age.
    Linear,
    /// A table that says how it differs from a copy.
    #[serde(untagged)]
    Custom(CriticConfig),
}

/// A critic of its own design. What is left out is as in the actor, but it reads every key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CriticConfig {
    /// The keys of a Dict observation that the critic reads.
    pub keys: Option<Vec<String>>,
    /// The critic's encoder.
    pub encoder: Option<Encoder>,
    /// Read the features of the actor's encoder, and train it too unless the critic is trained
    /// separately.
    pub share_encoder: bool,
    /// Let all critics of an off-policy algorithm read one encoder, which is apart from the actor's.
    pub one_encoder: bool,
    /// Leave out the memory that the actor has.
    pub memoryless: bool,
    /// The widths of the critic's hidden layers.
    pub hidden: Option<Vec<usize>>,
    /// The function after each of them.
    pub activation: Option<Activation>,
    /// A list of layers, in place of `hidden`.
    pub layers: Option<Vec<Layer>>,
}

impl<'de> Deserialize<'de> for Critic {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let words = [
            ("copy", Self::Copy),
            ("shared", Self::Shared),
            ("gap", Self::Gap),
            ("linear", Self::Linear),
        ];
        word_or(deserializer, &words, "a table", Self::Custom)
    }
}

impl Critic {
    /// Whether training this critic changes weights that the actor uses.
    pub(crate) fn shares_weights(&self) -> bool {
        matches!(
            self,
            Self::Shared | Self::Gap | Self::Custom(CriticConfig { share_encoder: true, .. })
        )
    }
}
