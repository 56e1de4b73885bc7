//! Networks as pieces of graph: observations in, distributions and values out.
//!
//! An observation's leaves are each turned into floats by `encoding`. A `tower` then takes them
//! through an `encoder`, a `memory` and its `layers`. The actor is a tower, and so is most any
//! `critic`. The networks of off-policy learners are under `control`.

mod actor_critic;
mod add_ons;
mod auxiliary;
mod bounds;
mod builder;
mod columns;
mod conditioning;
mod config;
mod control;
mod critic;
mod distribution;
mod encoder;
mod encoding;
mod filters;
mod image;
mod latent;
mod layers;
mod memory;
mod mlp;
mod model;
mod orthogonal;
mod output;
mod pass;
mod preprocessor;
mod settling;
mod stack;
#[cfg(test)]
pub mod tests;
mod tower;
mod weight_noise;

use rollick_graph::{Executor, Tensor};
use rollick_state::Random;

pub use actor_critic::{ActorCritic, Prediction, single_choice};
pub use add_ons::{AddOns, MAX_DRAWS};
pub use auxiliary::{Embedder, Encodings, ObservationKind};
pub use builder::{Builder, Initializer, Start};
pub use columns::ObservationColumns;
pub use conditioning::{Chosen, Conditioning, EmbeddingShape};
pub use config::NetworkConfig;
pub use control::{
    ActorAndCritics, Body, Context, NafPolicy, NoiseConfig, NoiseDefaults, NoiseKind,
    OffPolicyNetwork, QNetwork, Quadratic,
};
pub use critic::{Critic, CriticConfig};
pub use distribution::{Actions, Distribution};
pub use encoder::{Encoder, permuted};
pub use encoding::{Standardizer, is_unscaled};
pub use filters::Filters;
pub use image::{Channels, Image};
pub use latent::LatentShape;
pub use layers::{Activation, Convolution, Layer, Pooling};
pub use memory::{MemoryConfig, MemoryKind};
pub use mlp::Mlp;
pub use model::Model;
pub use output::OutputConfig;
pub use pass::{Encoded, Inputs, NetworkOutput, Normal};
pub use preprocessor::Preprocessor;

/// A small gain makes every action about equally likely at the start.
const ACTION_HEAD_GAIN: f64 = 0.01;

/// What a finished policy needs of a network, whichever loop trained it.
pub trait Network: Send + Sync {
    fn preprocessor(&self) -> &Preprocessor;

    fn actor_reads(&self, leaf: usize) -> bool;

    /// The numbers in the actor's last hidden layer.
    fn feature_width(&self) -> usize;

    /// The numbers in each thing that is remembered from step to step.
    fn state_widths(&self) -> Vec<usize>;

    /// How many of those, from the first, acting needs.
    fn actor_states(&self) -> usize;

    /// The random numbers in a row of [`Question::Sample`].
    fn noise_width(&self) -> usize;

    /// Fills whole rows of noise, and draws any that is on the weights.
    fn draw_noise(&self, executor: &mut dyn Executor, random: &mut Random, noise: &mut [f32]);

    /// Whether [`Question::LogProb`] has an answer.
    fn has_density(&self) -> bool;

    /// Whether [`Question::Probabilities`] has one.
    fn has_probabilities(&self) -> bool {
        false
    }

    /// How it is told of its task, if it is.
    fn conditioning(&self) -> Option<&Conditioning> {
        None
    }

    /// The answer for each row, and the states after it.
    fn answer(&self, inputs: &Inputs, question: Question) -> (Tensor, Vec<Tensor>);
}

/// Actions are in the environment's units.
#[derive(Clone, Copy)]
pub enum Question {
    Act,
    /// The same, without averaging over random filters.
    Export,
    /// An action, given a row of noise.
    Sample(Tensor),
    Value,
    Features,
    LogProb(Tensor),
    Probabilities,
}
