//! Critics: what a value is computed from.

use rollick_graph::{Tensor, Variable};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::builder::{Builder, Dense};
use super::config::{NetworkConfig, hidden_layers, validate_layers};
use super::encoder::{Branches, Encoder, EncoderPlan, join, widened};
use super::encoding::Encoding;
use super::layers::{Activation, Layer};
use super::tower::{Tower, TowerPlan};
use crate::Result;
use crate::config::{check, word_or};

/// Fitting the linear baseline takes the cube of this.
const MAX_LINEAR_INPUTS: usize = 1_024;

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
    /// Read the features of the actor's encoder, and train it too.
    pub share_encoder: bool,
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

impl CriticConfig {
    pub(super) fn validate(&self, network: &NetworkConfig) -> Result<()> {
        validate_layers("network.critic", self.encoder.as_ref(), &self.hidden, &self.layers)?;
        check::that(
            !self.share_encoder || (self.keys.is_none() && self.encoder.is_none()),
            "network.critic.share_encoder",
            "leaves the critic no `keys` or `encoder` of its own; remove those",
        )?;
        check::that(
            !self.memoryless || network.memory.is_some(),
            "network.critic.memoryless",
            "has no effect without network.memory",
        )
    }

    /// The widths that an activation follows, unless layers are listed.
    pub(super) fn widths<'a>(&'a self, network: &'a NetworkConfig) -> Option<&'a [usize]> {
        self.hidden.as_deref().or(network.widths().filter(|_| self.layers.is_none()))
    }

    pub(super) fn plan<'a>(&'a self, network: &'a NetworkConfig) -> TowerPlan<'a> {
        let encoder = EncoderPlan {
            table: if self.encoder.is_some() { "network.critic" } else { "network" },
            keys: self.keys.as_deref(),
            encoder: self.encoder.as_ref().or(network.encoder.as_ref()),
            by_key: &network.encoders,
        };
        let (activation, listed) = (
            self.activation.or(network.activation),
            self.layers.as_ref().or(network.layers.as_ref()),
        );
        TowerPlan {
            table: "network.critic",
            encoder,
            memory: network.memory.as_ref().filter(|_| !self.memoryless),
            layers: hidden_layers(self.widths(network), activation, listed),
        }
    }
}

/// What the actor has computed that a critic may build on.
pub struct ActorTrace<'a> {
    pub leaves: &'a [Tensor],
    pub encoded: Tensor,
    pub maps: &'a [Tensor],
    pub features: Tensor,
    /// What a critic with layers of its own reads beside its encoder's features.
    pub beside: Option<Tensor>,
}

/// What the actor has declared that a critic may build on.
pub struct ActorPlan<'a> {
    pub encodings: &'a [Encoding],
    pub encoder: &'a Branches,
    /// The shapes of [`ActorTrace::encoded`] and [`ActorTrace::beside`].
    pub encoded: &'a [usize],
    pub beside: usize,
    pub tower: &'a Tower,
}

#[derive(Clone)]
pub enum CriticNetwork {
    OnFeatures(Dense),
    OnMaps(Dense),
    /// Without an encoder, it reads the actor's.
    Own {
        encoder: Option<Branches>,
        tower: Box<Tower>,
        head: Dense,
    },
    /// Duan et al. 2016. Its one number of state is the episode's age.
    Linear(Variable),
}

impl CriticNetwork {
    /// The critic of a further head reads the `first` one's encoder.
    pub fn declare(
        builder: &mut Builder<'_>,
        (name, first): (&str, Option<&Self>),
        config: &NetworkConfig,
        plan: &ActorPlan<'_>,
        outputs: usize,
    ) -> Result<Self> {
        let ActorPlan { encodings, encoder: actor_encoder, encoded, beside, tower: actor } = *plan;
        let head = |builder: &mut Builder<'_>, inputs| {
            builder.dense(&format!("{name}.head"), inputs, outputs, 1.0)
        };

        let shares_encoder = match config.critic.as_ref().unwrap_or(&Critic::Copy) {
            Critic::Copy => false,
            Critic::Custom(own) => own.share_encoder,
            Critic::Shared => return Ok(Self::OnFeatures(head(builder, actor.layers.width()))),
            Critic::Gap => {
                let channels =
                    actor_encoder.map_channels() + actor.layers.map_channels.unwrap_or(0);
                let problem = "cannot be \"gap\" without an image and a CNN to read it";
                check::that(channels > 0, "network.critic", problem)?;
                return Ok(Self::OnMaps(head(builder, channels)));
            }
            Critic::Linear => {
                let inputs: usize = encodings.iter().map(Encoding::width).sum();
                check::that(
                    inputs <= MAX_LINEAR_INPUTS,
                    "network.critic",
                    format_args!(
                        "cannot be \"linear\" for {inputs} inputs; the limit is {MAX_LINEAR_INPUTS}"
                    ),
                )?;
                return Ok(Self::Linear(builder.statistic("baseline", 2 * inputs + 4, 0.0)));
            }
        };

        let plan = config.own_critic();
        let encoder = match first {
            Some(Self::Own { encoder, .. }) => encoder.clone(),
            _ if shares_encoder => None,
            _ => Some(Branches::declare(builder, name, &plan.encoder, encodings)?),
        };
        let input = widened(encoder.as_ref().map_or(encoded, Branches::output), beside);
        let tower = Tower::declare(builder, name, &plan, &input)?;
        Ok(Self::Own { head: head(builder, tower.layers.width()), encoder, tower: Box::new(tower) })
    }

    pub fn state_width(&self) -> Option<usize> {
        match self {
            Self::Own { tower, .. } => tower.state_width(),
            Self::Linear(_) => Some(1),
            Self::OnFeatures(_) | Self::OnMaps(_) => None,
        }
    }

    /// The head's outputs, `[batch, outputs]`. Any memory moves `state` on by a step.
    pub fn forward(
        &self,
        actor: &ActorTrace<'_>,
        state: Option<&mut Tensor>,
        restart: Tensor,
    ) -> Tensor {
        match self {
            Self::OnFeatures(head) => head.forward(actor.features),
            Self::OnMaps(head) => {
                head.forward(join(actor.maps.iter().map(|map| map.spatial_mean()).collect()))
            }
            Self::Own { encoder, tower, head } => {
                let maps = &mut Vec::new();
                let encoded =
                    encoder.as_ref().map_or(actor.encoded, |own| own.forward(actor.leaves, maps));
                let input = join([encoded].into_iter().chain(actor.beside).collect());
                head.forward(tower.forward(input, state, restart, maps))
            }
            Self::Linear(weights) => {
                let age = state.expect("the linear baseline is given the episode's age");
                let value = (regressors(actor.leaves, *age) * weights.read()).sum();
                *age = *age + 1.0;
                value.with_last_axis()
            }
        }
    }
}

/// The linear baseline's inputs: `[o, o², u, u², u³, 1]`, with `o` within ±10 and `u` = age / 100.
pub fn regressors(leaves: &[Tensor], age: Tensor) -> Tensor {
    let (o, u) = (join(leaves.to_vec()).flatten().clamp(-10.0, 10.0), age / 100.0);
    let one = Tensor::from(1.0).broadcast_to(u.shape());
    Tensor::concat(&[o, o.square(), u, u.square(), u.square() * u, one])
}
