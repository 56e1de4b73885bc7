//! Regularisers: changes to a batch, an input or a latent, and losses beside the algorithm's own.
//!
//! They stack, in the order of the config's list. A [`Regularizer`] sees networks only as [`Encoded`]
//! inputs and a [`NetworkOutput`], so each one is written once for both loops.
//!
//! A program adds its own with [`RegularizerConfig::add`](crate::config::RegularizerConfig::add).
//! `examples/feature_norm.rs` is a whole one.

mod bottleneck;
mod config;
mod mirror;
mod mixreg;
mod randomize;
mod regularizers;

use rollick_graph::{Blueprint, Executor, Tensor};
use rollick_state::Random;

pub(crate) use config::RegularizerConfig;
pub(crate) use regularizers::{Penalties, Regularizers};

use crate::Result;
use crate::context::{Context, Family};
use crate::network::{Encoded, Inputs, NetworkOutput, Preprocessor};

/// The regularisers' settings, which are public under [`config`](crate::config).
pub(crate) mod tables {
    pub use super::bottleneck::{Bottleneck, BottleneckNoise};
    pub use super::config::{OwnRegularizer, RegularizerConfig};
    pub use super::mirror::{Flip, Mirror, MirrorLoss};
    pub use super::mixreg::{MixMode, Mixreg};
    pub use super::randomize::Randomize;
}

/// What a batch is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Nothing is changed, as in evaluation and exports.
    Clean,
    /// Choosing the actions of a rollout.
    Acting,
    /// The same, without any noise that is drawn for each step.
    Replaying,
    /// Taking the algorithm's losses.
    Training,
}

/// A regulariser's table.
pub(crate) trait Method {
    /// The algorithms that it makes sense for.
    fn families(&self) -> &'static [Family] {
        &[Family::PolicyGradient, Family::QLearning]
    }

    fn validate(&self, context: Context<'_>) -> Result<()>;

    fn declare(&self, setup: &mut Setup<'_>) -> Result<Box<dyn Regularizer>>;
}

/// What a regulariser is declared with.
#[non_exhaustive]
pub struct Setup<'a> {
    /// Where its variables, columns and programs go.
    pub blueprint: &'a mut Blueprint,
    /// The spaces, and how observations are read.
    pub preprocessor: &'a Preprocessor,
    /// The most rows in a batch.
    pub rows: usize,
    /// Whether the network's first state is its previous action.
    pub recalls_action: bool,
}

/// The methods that take no executor trace a graph. Most regularisers need only a few.
pub trait Regularizer: Send {
    /// Declares any programs that read the loop's stored samples. `inputs` traces what the network
    /// reads of them, and `targets` what the algorithm's losses aim for.
    fn attach(
        &mut self,
        _blueprint: &mut Blueprint,
        _inputs: &dyn Fn() -> Encoded,
        _targets: &[&dyn Fn() -> Tensor],
    ) {
    }

    /// Changes what the network reads.
    fn alter(&self, _inputs: &mut Encoded, _stage: Stage) {}

    /// Changes what the losses aim for, in the order that [`Regularizer::attach`] was given.
    fn alter_targets(&self, _targets: &mut [Tensor]) {}

    /// The same on the host, for the row at a position in the latest batch.
    fn host_target(&self, _column: &[f32], _position: usize, value: f32) -> f32 {
        value
    }

    /// Noisy versions of the training batch, and the share of the objective that they get.
    fn noisy_passes(&self, _inputs: &Encoded) -> Option<(f32, Vec<Encoded>)> {
        None
    }

    /// Whether it compares the network's output with the output to a twin, which has a memory of its own.
    fn has_twin(&self) -> bool {
        false
    }

    /// Changes raw inputs into the twin's, and says whether other regularisers then alter them.
    fn twin(&self, _inputs: &mut Inputs) -> bool {
        false
    }

    /// Its terms of the loss.
    fn losses(&self, _predictions: &Predictions<'_>) -> Vec<Loss> {
        Vec::new()
    }

    /// Starts a rollout, or off-policy a gradient step.
    fn begin_round(&mut self, _executor: &mut dyn Executor, _random: &mut Random) {}

    /// Precedes each step of the copies in a rollout.
    fn before_acting(
        &mut self,
        _executor: &mut dyn Executor,
        _random: &mut Random,
        _copies: usize,
    ) {
    }

    /// Precedes the losses on these rows.
    fn before_learning(
        &mut self,
        _executor: &mut dyn Executor,
        _random: &mut Random,
        _rows: &[u32],
    ) {
    }
}

/// The network's outputs for a minibatch.
#[non_exhaustive]
pub struct Predictions<'a> {
    /// At [`Stage::Replaying`].
    pub acted: &'a NetworkOutput,
    /// At [`Stage::Training`].
    pub trained: &'a NetworkOutput,
    /// For this regulariser's twin.
    pub twin: Option<NetworkOutput>,
}

/// A scalar that is logged under its name, and joins the loss with its weight.
pub struct Loss {
    /// The metric's key, such as `regularizer/own/NAME/loss`.
    pub name: &'static str,
    /// What it is multiplied by.
    pub weight: f64,
    /// A scalar.
    pub value: Tensor,
}
