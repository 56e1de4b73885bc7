//! The `[network]` table.

use std::collections::BTreeMap;

use rollick_env::Space;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::critic::{Critic, CriticConfig};
use super::encoder::Encoder;
use super::layers::{Activation, Layer};
use super::memory::MemoryConfig;
use super::output::OutputConfig;
use crate::Result;
use crate::settings::check;

/// The actor and the critic. What is left to be chosen from the spaces is saved with the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NetworkConfig {
    /// What reads the observations. A CNN reads each image; a PyTorch module, named as
    /// `file.py:Class`, and other layers read all leaves together.
    /// By default an image gets the Nature CNN if its sides are 36 or more, else the small one.
    pub encoder: Option<Encoder>,
    /// An encoder for each of some keys of a Dict observation.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub encoders: BTreeMap<String, Encoder>,
    /// The keys of a Dict observation that the actor reads; by default all.
    pub keys: Option<Vec<String>>,
    /// Where images have their channels; by default on the shorter end, and last on a tie.
    pub channels: Option<Channels>,
    /// Whether images hold pixels, to be divided by 255. By default bytes do if both sides are 32
    /// or more. Other images of bytes are normalised by channel.
    pub pixels: Option<bool>,
    /// A recurrent layer after the encoder.
    pub memory: Option<MemoryConfig>,
    /// The widths of the hidden layers, after the encoder and memory. The default is `[64, 64]`,
    /// but `[400, 300]` for DDPG and TD3, `[256, 256]` for SAC, TQC, CrossQ and TD7, `[200, 200]`
    /// for NAF and `[64]` for RDPG. If a CNN reads all that the actor sees, it is none unless a critic reads actions.
    pub hidden: Option<Vec<usize>>,
    /// The function after each hidden layer; by default tanh for policy gradients and cloning, and
    /// else ReLU.
    pub activation: Option<Activation>,
    /// Put layer normalisation between each dense or convolutional layer and the activation that
    /// follows it. By default only PQN does.
    pub layer_norm: Option<bool>,
    /// A list of layers, in place of `hidden`.
    pub layers: Option<Vec<Layer>>,
    /// How the critic relates to the actor. By default a copy, but shared after a CNN if the
    /// algorithm allows it.
    pub critic: Option<Critic>,
    /// Give the critic an output Q for each discrete action, so that V = Σ π Q.
    pub q_head: bool,
    /// Branches of memory and hidden layers on one encoder, each with its critic. Each of
    /// `env.tasks` has its own, or without tasks each episode draws one.
    pub heads: usize,
    /// The actor's last layer.
    #[serde(skip_serializing_if = "OutputConfig::is_unset")]
    pub output: OutputConfig,
    /// The log deviation with which continuous actions start. The default is 0, but −3 for SAC's
    /// state-dependent noise and −1 for NAF.
    pub log_std_init: Option<f64>,
    /// `[low, high]` for off-policy learners, in place of any bound that the action space lacks.
    pub action_bounds: Option<[f64; 2]>,
    /// Stretch outputs of −1 to 1 over each bounded continuous action's range. Otherwise outputs
    /// are in the environment's units. Either way they are clipped to the bounds.
    pub scale_actions: bool,
    /// Start dense and convolutional layers orthogonal. Otherwise their weights and biases start as
    /// in PyTorch, uniform within ±1/√inputs.
    pub orthogonal: bool,
    /// Whether the run began in format 1, whose weights are for its ways of reading a space: four
    /// axes were no image, wide action ranges were no bounds, and flat lists went by sorted keys.
    #[serde(skip)]
    pub(crate) is_format_1: bool,
}

/// Where an image's channels are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Channels {
    /// `(channels, height, width)`
    First,
    /// `(height, width, channels)`
    Last,
}

/// The settings of an actor or a critic.
pub struct TorsoPlan<'a> {
    /// The table that its layers are in.
    pub table: &'a str,
    pub encoder: EncoderPlan<'a>,
    pub memory: Option<&'a MemoryConfig>,
    pub layers: Vec<Layer>,
    pub variant: TorsoVariant,
}

/// What an algorithm adds to the hidden layers.
#[derive(Clone, Copy)]
pub enum TorsoVariant {
    Plain,
    /// Batch renormalisation before each dense layer, and before the head.
    Renormalized,
    /// Their input is first projected to `size` numbers, which `count` embeddings of that size join.
    Embedded {
        size: usize,
        count: usize,
    },
}

/// The settings of one torso's encoder.
pub struct EncoderPlan<'a> {
    /// The table that they are in.
    pub table: &'a str,
    pub keys: Option<&'a [String]>,
    pub encoder: Option<&'a Encoder>,
    pub by_key: &'a BTreeMap<String, Encoder>,
    pub layer_norm: bool,
}

impl EncoderPlan<'_> {
    pub fn layers_of(&self, encoder: &Encoder) -> Vec<Layer> {
        Layer::normalized_if(self.layer_norm, encoder.layers())
    }
}

impl Default for NetworkConfig {
    fn default() -> Self {
        Self {
            encoder: None,
            encoders: BTreeMap::new(),
            keys: None,
            channels: None,
            pixels: None,
            memory: None,
            hidden: None,
            activation: None,
            layer_norm: None,
            layers: None,
            critic: None,
            q_head: false,
            heads: 1,
            output: OutputConfig::default(),
            log_std_init: None,
            action_bounds: None,
            scale_actions: true,
            orthogonal: true,
            is_format_1: false,
        }
    }
}

impl NetworkConfig {
    pub(crate) fn validate(&self) -> Result<()> {
        validate_layers("network", self.encoder.as_ref(), &self.hidden, &self.layers)?;
        for (key, encoder) in &self.encoders {
            Layer::validate_all(&encoder.layers(), &format!("network.encoders.{key}"))?;
        }
        self.memory.as_ref().map_or(Ok(()), MemoryConfig::validate)?;
        check::within("network.heads", self.heads, 1..=256)?;
        self.output.validate()?;
        check::that(
            self.orthogonal || self.output.gain == OutputConfig::default().gain,
            "network.output.gain",
            "has no effect unless network.orthogonal is true",
        )?;
        check::within("network.log_std_init", self.log_std_init.unwrap_or(0.0), -20.0..=20.0)?;
        for bound in self.action_bounds.into_iter().flatten() {
            check::finite("network.action_bounds", bound)?;
        }
        check::that(
            !self.q_head || self.critic != Some(Critic::Linear),
            "network.q_head",
            "cannot go on a linear critic; choose another network.critic",
        )?;

        match &self.critic {
            Some(Critic::Custom(critic)) => critic.validate(self),
            _ => Ok(()),
        }
    }

    /// The steps that are trained on together, once settled.
    pub(crate) fn sequence_length(&self) -> usize {
        self.memory.as_ref().and_then(|memory| memory.sequence_length).unwrap_or(1)
    }

    pub(crate) fn actor(&self) -> TorsoPlan<'_> {
        let encoder = EncoderPlan {
            table: "network",
            keys: self.keys.as_deref(),
            encoder: self.encoder.as_ref(),
            by_key: &self.encoders,
            layer_norm: self.layer_norm == Some(true),
        };
        let layers = hidden_layers(self.hidden.as_deref(), self.activation, self.layers.as_ref());
        let layers = Layer::normalized_if(encoder.layer_norm, layers);
        let (memory, variant) = (self.memory.as_ref(), TorsoVariant::Plain);
        TorsoPlan { table: "network", encoder, memory, layers, variant }
    }

    /// A critic with layers of its own.
    pub(crate) fn own_critic(&self) -> TorsoPlan<'_> {
        if let Some(Critic::Custom(critic)) = &self.critic {
            critic.plan(self)
        } else {
            self.actor()
        }
    }

    pub(crate) fn has_one_critic_encoder(&self) -> bool {
        matches!(self.critic, Some(Critic::Custom(CriticConfig { one_encoder: true, .. })))
    }

    /// Whether a list of layers that `start_from` passes on has this PyTorch module.
    pub(crate) fn names_module(&self, source: &str) -> bool {
        let encoders = self.encoder.iter().chain(self.encoders.values());
        let mut layers =
            encoders.flat_map(Encoder::layers).chain(self.layers.clone().unwrap_or_default());
        layers.any(|layer| matches!(layer, Layer::Module(own) if own == source))
    }

    /// Whether every number of an observation is sure to have a weight of its own.
    pub(crate) fn is_dense(&self) -> bool {
        self.encoder == Some(Encoder::Mlp)
            && self.encoders.is_empty()
            && self.keys.is_none()
            && self.layers.is_none()
    }

    /// Whether the user has asked that no convolution read the observations.
    pub(crate) fn is_flat(&self) -> bool {
        self.encoder == Some(Encoder::Mlp)
            && self.encoders.is_empty()
            && !self.layers.iter().flatten().any(Layer::needs_image)
    }

    /// A space whose order of keys is the one that flat lists in the config follow.
    pub(crate) fn as_listed(&self, space: &Space) -> Space {
        if self.is_format_1 { space.sorted() } else { space.clone() }
    }
}

/// Dense layers of the given widths, or else the listed ones.
fn hidden_layers(
    widths: Option<&[usize]>,
    activation: Option<Activation>,
    listed: Option<&Vec<Layer>>,
) -> Vec<Layer> {
    match widths {
        Some(widths) => activation.unwrap_or(Activation::Tanh).after_each(widths),
        None => listed.cloned().unwrap_or_default(),
    }
}

fn validate_layers(
    table: &str,
    encoder: Option<&Encoder>,
    hidden: &Option<Vec<usize>>,
    layers: &Option<Vec<Layer>>,
) -> Result<()> {
    check::that(
        hidden.is_none() || layers.is_none(),
        &format!("{table}.layers"),
        format_args!("takes the place of {table}.hidden; remove that, or set it to \"none\""),
    )?;

    let lists = [
        ("encoder", encoder.map(Encoder::layers)),
        ("hidden", hidden.as_ref().map(|widths| Activation::Tanh.after_each(widths))),
        ("layers", layers.clone()),
    ];
    lists.into_iter().try_for_each(|(key, layers)| {
        Layer::validate_all(&layers.unwrap_or_default(), &format!("{table}.{key}"))
    })
}

impl CriticConfig {
    pub(crate) fn validate(&self, network: &NetworkConfig) -> Result<()> {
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
    pub(crate) fn widths<'a>(&'a self, network: &'a NetworkConfig) -> Option<&'a [usize]> {
        self.hidden.as_deref().or(network.hidden.as_deref().filter(|_| self.layers.is_none()))
    }

    pub(crate) fn plan<'a>(&'a self, network: &'a NetworkConfig) -> TorsoPlan<'a> {
        let encoder = EncoderPlan {
            table: if self.encoder.is_some() { "network.critic" } else { "network" },
            keys: self.keys.as_deref(),
            encoder: self.encoder.as_ref().or(network.encoder.as_ref()),
            by_key: &network.encoders,
            layer_norm: network.layer_norm == Some(true),
        };
        let (activation, listed) = (
            self.activation.or(network.activation),
            self.layers.as_ref().or(network.layers.as_ref()),
        );
        let layers = hidden_layers(self.widths(network), activation, listed);
        TorsoPlan {
            table: "network.critic",
            layers: Layer::normalized_if(encoder.layer_norm, layers),
            encoder,
            memory: network.memory.as_ref().filter(|_| !self.memoryless),
            variant: TorsoVariant::Plain,
        }
    }
}
