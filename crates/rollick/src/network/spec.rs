//! The description of a policy that its file holds. It needs no algorithm to be rebuilt.

use rollick_env::Spaces;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::config::{Activation, Layer, NetworkConfig, NoiseConfig, TorsoVariant};
use crate::Result;
use crate::settings::{EnvConfig, check};

pub const MAX_DRAWS: usize = 100;
const MAX_QUANTILES: usize = 256;

/// Everything about a policy but its numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicySpec {
    pub algo: String,
    pub env: EnvConfig,
    pub network: NetworkConfig,
    pub spaces: Spaces,
    pub model: Model,
    pub noise: NoiseConfig,
    pub has_critic: bool,
    pub add_ons: AddOns,
    /// Whether training has met action masks, so that acting and exports must ask for them.
    pub has_met_masks: bool,
    /// Whether it had them from the first observation on, so that an environment must offer them.
    #[serde(default)]
    pub has_masks_on_reset: bool,
}

impl PolicySpec {
    /// Goes on needing masks as `earlier` did, unless they have been switched off.
    pub fn keep_masks_of(&mut self, earlier: &Self) {
        self.has_met_masks = earlier.has_met_masks && self.env.action_masks;
        self.has_masks_on_reset = earlier.has_masks_on_reset && self.env.action_masks;
    }
}

/// The kind of network that an algorithm trains.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the algorithms' settings of the same names")]
pub enum Model {
    /// A distribution over actions, and V.
    ActorCritic { use_sde: bool },
    /// A Q for each discrete action, as an ε-greedy policy whose V is the largest Q.
    EpsilonGreedy,
    /// A Q for each discrete action, or quantiles of its return.
    Q { dueling: bool, noisy: bool, n_quantiles: Option<usize> },
    /// An action, and critics of actions.
    Deterministic {
        #[serde(alias = "twin", deserialize_with = "count_or_twin")]
        n_critics: usize,
    },
    /// A squashed Gaussian, and critics of actions.
    Squashed {
        use_sde: bool,
        #[serde(default = "twins")]
        n_critics: usize,
    },
    /// A squashed Gaussian, and critics that give quantiles of an action's return.
    Quantiles { n_critics: usize, n_quantiles: usize },
    /// A squashed Gaussian, and critics of actions, with batch renormalisation before each layer.
    Renormalized { n_critics: usize },
    /// An action, and critics of actions, which also read learned embeddings.
    Sale { n_critics: usize, embedding_size: usize },
    /// A Q that is quadratic in the action.
    Quadratic { policy: NafPolicy, temperature: f64, has_baseline: bool, learns_q: bool },
    /// A PyTorch module that acts, and has its own losses. It is the network's `encoder`.
    #[doc(hidden)]
    Module,
}

impl Model {
    pub(crate) fn uses_sde(self) -> bool {
        matches!(self, Self::ActorCritic { use_sde: true } | Self::Squashed { use_sde: true, .. })
    }

    pub(crate) fn is_squashed(self) -> bool {
        matches!(self, Self::Squashed { .. } | Self::Quantiles { .. } | Self::Renormalized { .. })
    }

    /// Whether it has a Q for each discrete action.
    pub(crate) fn values_choices(self) -> bool {
        matches!(self, Self::Q { .. } | Self::EpsilonGreedy)
    }

    /// Whether off-policy training declares a second copy of it. A module holds its own targets.
    pub(crate) fn has_target(self) -> bool {
        !matches!(self, Self::Renormalized { .. } | Self::Module)
    }

    /// The critics of actions.
    pub(crate) fn n_critics(self) -> Option<usize> {
        match self {
            Self::Deterministic { n_critics }
            | Self::Squashed { n_critics, .. }
            | Self::Quantiles { n_critics, .. }
            | Self::Renormalized { n_critics }
            | Self::Sale { n_critics, .. } => Some(n_critics),
            _ => None,
        }
    }

    /// Of a torso that, in [`Model::Sale`], reads this many embeddings.
    pub(crate) fn torso_variant(self, embeddings: usize) -> TorsoVariant {
        match self {
            Self::Renormalized { .. } => TorsoVariant::Renormalized,
            Self::Sale { embedding_size, .. } => {
                TorsoVariant::Embedded { size: embedding_size, count: embeddings }
            }
            _ => TorsoVariant::Plain,
        }
    }

    /// The numbers that stand for one action's value.
    pub(crate) fn n_quantiles(self) -> Result<usize> {
        match self {
            Self::Q { n_quantiles: Some(count), .. }
            | Self::Quantiles { n_quantiles: count, .. } => {
                check::within("algo.n_quantiles", count, 1..=MAX_QUANTILES).map(|()| count)
            }
            _ => Ok(1),
        }
    }
}

fn twins() -> usize {
    2
}

/// Stored policies may say only whether the critic has a twin.
fn count_or_twin<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::Boolean(has_twin) => Ok(1 + usize::from(has_twin)),
        count => count.try_into().map_err(de::Error::custom),
    }
}

/// How NAF acts while it explores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NafPolicy {
    /// μ, with `[noise]`.
    Deterministic,
    /// A Gaussian around μ, with deviations from a head of their own.
    Gaussian,
    /// A Gaussian around μ, with the covariance `temperature` × P⁻¹.
    Boltzmann,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LatentShape {
    pub size: usize,
    /// Whether noise is Gaussian with a learned deviation. Otherwise it is a mask.
    pub is_gaussian: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbeddingShape {
    pub size: usize,
    pub hidden: Vec<usize>,
    /// The deviation at the start, and its limit.
    pub deviations: [f64; 2],
}

/// What regularisers and task embeddings add to a policy's network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AddOns {
    pub bottleneck: Option<LatentShape>,
    /// The random filters that the policy averages over.
    pub filters: usize,
    pub embedding: Option<EmbeddingShape>,
}

impl AddOns {
    /// For a description that comes from a file.
    pub fn validate(&self) -> Result<()> {
        check::within("filters", self.filters, 0..=MAX_DRAWS)?;
        let of_embedding =
            self.embedding.iter().flat_map(|own| own.hidden.iter().chain([&own.size]));
        let widths: Vec<_> =
            of_embedding.copied().chain(self.bottleneck.map(|own| own.size)).collect();
        Layer::validate_all(&Activation::Tanh.after_each(&widths), "add_ons")
    }
}
