//! What all networks have in common.

use rollick_graph::{Executor, Tensor};
use rollick_state::Random;

use super::conditioning::Conditioning;
use super::distribution::Normal;
use super::inputs::Inputs;
use super::preprocessor::Preprocessor;

/// What a finished policy needs of a network, whichever loop trained it.
pub trait Network: Send + Sync {
    fn preprocessor(&self) -> &Preprocessor;

    fn actor_reads(&self, leaf: usize) -> bool;

    /// The numbers in the actor's last hidden layer.
    fn feature_width(&self) -> usize;

    /// The shape of the last feature map of each of the actor's CNNs.
    fn map_dims(&self) -> Vec<[usize; 3]>;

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
    /// The same, with masks in Gymnasium's order and actions within exact bounds.
    Export,
    /// An action, given a row of noise.
    Sample(Tensor),
    Value,
    Features,
    /// Each CNN's last feature map, flat and joined.
    FeatureMaps,
    LogProb(Tensor),
    Probabilities,
}

/// What any network gives for a batch.
#[non_exhaustive]
pub struct NetworkOutput {
    /// The actor's last hidden layer.
    pub features: Tensor,
    /// For each discrete action its probability or its Q, and for each continuous one its mean.
    pub preferences: Tensor,
    /// `[batch, critics]`
    pub values: Option<Tensor>,
    /// The distribution of a stochastic bottleneck.
    pub bottleneck: Option<Normal>,
    /// The distribution of the task's latent.
    pub embedding: Option<Normal>,
    /// The recurrent states after each row.
    pub states: Vec<Tensor>,
}
