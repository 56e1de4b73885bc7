//! The `[network]` table.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Activation, Channels, Critic, Encoder, Layer, MemoryConfig};
use crate::Result;
use crate::config::check;

pub(super) const DEFAULT_HIDDEN: &[usize] = &[64, 64];

/// The actor and the critic. What is left to be chosen from the spaces is saved with the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NetworkConfig {
    /// What reads the observations. A CNN reads each image; other layers read all leaves joined.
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
    /// The widths of the hidden layers, after the encoder and memory. By default `[64, 64]`, or
    /// none if a CNN reads all that the actor sees.
    pub hidden: Option<Vec<usize>>,
    /// The function after each hidden layer.
    pub activation: Activation,
    /// A list of layers, in place of `hidden`.
    pub layers: Option<Vec<Layer>>,
    /// How the critic relates to the actor. By default a copy, but shared after a CNN if the
    /// algorithm allows it.
    pub critic: Option<Critic>,
    /// Give the critic an output Q for each discrete action, so that V = Σ π Q.
    pub q_head: bool,
    /// The log deviation with which continuous actions start.
    pub log_std_init: f64,
    /// Stretch outputs of −1 to 1 over each bounded continuous action's range. Otherwise outputs
    /// are in the environment's units. Either way they are clipped to the bounds.
    pub scale_actions: bool,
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
            activation: Activation::Tanh,
            layers: None,
            critic: None,
            q_head: false,
            log_std_init: 0.0,
            scale_actions: true,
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
        check::within("network.log_std_init", self.log_std_init, -20.0..=20.0)?;
        check::that(
            !self.q_head || self.critic != Some(Critic::Linear),
            "network.q_head",
            "cannot go on a linear critic; choose another network.critic",
        )?;

        let mut widths = self.widths().unwrap_or_default().to_vec();
        if let Some(Critic::Custom(critic)) = &self.critic {
            critic.validate(self)?;
            widths
                .extend(critic.widths(self).filter(|_| critic.activation.is_none()).unwrap_or(&[]));
        }
        check::that(
            !widths.is_empty() || self.activation == Self::default().activation,
            "network.activation",
            "has no effect unless network.hidden has layers; CNNs and listed layers have their own",
        )
    }

    /// Whether every number of an observation is sure to have a weight of its own.
    pub(crate) fn is_dense(&self) -> bool {
        self.encoder == Some(Encoder::Mlp)
            && self.encoders.is_empty()
            && self.keys.is_none()
            && self.layers.is_none()
    }

    /// The widths that the activation follows, unless layers are listed.
    pub(super) fn widths(&self) -> Option<&[usize]> {
        self.layers.is_none().then(|| self.hidden.as_deref().unwrap_or(DEFAULT_HIDDEN))
    }
}

/// Dense layers of the given widths, or else the listed ones.
pub(super) fn hidden_layers(
    widths: Option<&[usize]>,
    activation: Activation,
    listed: Option<&Vec<Layer>>,
) -> Vec<Layer> {
    widths
        .map(|widths| activation.after_each(widths))
        .or_else(|| listed.cloned())
        .unwrap_or_default()
}

pub(super) fn validate_layers(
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
