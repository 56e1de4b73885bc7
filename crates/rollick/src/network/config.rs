//! The `[network]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::config::check;

const MAX_LAYERS: usize = 64;
const MAX_WIDTH: usize = 65_536;

/// The actor and the critic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NetworkConfig {
    /// The widths of the hidden layers.
    pub hidden: Vec<usize>,
    /// The function after each hidden layer.
    pub activation: Activation,
    /// How the critic relates to the actor.
    pub critic: Critic,
    /// The log deviation with which continuous actions start.
    pub log_std_init: f64,
    /// Stretch outputs of −1 to 1 over each bounded continuous action's range. Otherwise outputs
    /// are in the environment's units. Either way they are clipped to the bounds.
    pub scale_actions: bool,
}

/// The function after each hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activation {
    /// `tanh x`
    Tanh,
    /// `max(x, 0)`
    Relu,
}

/// How the critic relates to the actor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Critic {
    /// The same layers as the actor, with weights of its own.
    Copy,
    /// A second head on the actor's last hidden layer.
    Shared,
}

impl Default for NetworkConfig {
    fn default() -> Self {
        Self {
            hidden: vec![64, 64],
            activation: Activation::Tanh,
            critic: Critic::Copy,
            log_std_init: 0.0,
            scale_actions: true,
        }
    }
}

impl NetworkConfig {
    pub(crate) fn validate(&self) -> Result<()> {
        check::that(
            self.hidden.len() <= MAX_LAYERS,
            "network.hidden",
            format_args!("has over {MAX_LAYERS} layers"),
        )?;
        self.hidden
            .iter()
            .try_for_each(|&width| check::within("network.hidden", width, 1..=MAX_WIDTH))?;
        check::within("network.log_std_init", self.log_std_init, -20.0..=20.0)?;

        let (default, has_layers) = (Self::default(), !self.hidden.is_empty());
        let problem = "has no effect when network.hidden is empty";
        check::that(
            has_layers || self.activation == default.activation,
            "network.activation",
            problem,
        )
    }
}
