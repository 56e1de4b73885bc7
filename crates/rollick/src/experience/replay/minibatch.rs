//! What one gradient step is given.

use rollick_env::Batch;
use rollick_graph::NO_ROW;

use super::buffer::Place;
use super::shape::ReplayShape;

/// Sampled sequences, as *input rows*. The caller owns it, and reuses it with one buffer.
///
/// Without memory, rows `0..B` are where the transitions start, and `B..2B` are the observations
/// to bootstrap from. With memory, sequence `i` has the rows from `i × target_length` on.
/// Whatever is indexed by input row may hold anything at a row that has no transition.
#[derive(Default)]
pub struct Minibatch {
    /// Each input row's stacked frames, with masks if the buffer keeps any.
    pub observations: Batch,
    /// The transitions to train on, as `[sequence][sequence_length]` padded with [`NO_ROW`].
    pub rows: Vec<u32>,
    /// The rows that the target networks run on, as `[sequence][target_length]`, padded likewise.
    pub target_rows: Vec<u32>,
    /// `[input row][number]`
    pub actions: Vec<f32>,
    /// With memory, the action that led to each target row; zeros at the start of an episode.
    pub previous_actions: Vec<f32>,
    /// By input row, the discounted sum of the next k ≤ n rewards.
    pub rewards: Vec<f32>,
    /// By input row, γᵏ, or 0 if the episode terminated within those steps.
    pub discounts: Vec<f32>,
    /// By input row, the input row that lies k steps on.
    pub bootstrap_rows: Vec<u32>,
    /// By input row, the importance weight of its sequence.
    pub weights: Vec<f32>,
    /// `[sequence][state_width]`: the recurrent state before each sequence's first row.
    pub states: Vec<f32>,

    /// Each sequence's first slot and importance weight.
    pub(super) draws: Vec<(Place, f32)>,
    /// By input row, the k of its rewards.
    pub(super) rewarded_steps: Vec<usize>,
    /// The slot that each input row shows.
    pub(super) sources: Vec<Option<Place>>,
}

impl Minibatch {
    /// Makes room for `sequences`, with every row as padding.
    pub(super) fn prepare(&mut self, shape: &ReplayShape, sequences: usize) {
        let rows = shape.input_rows(sequences);
        self.prepare_inputs(shape, rows);

        refill(&mut self.rows, sequences * shape.sequence_length, NO_ROW);
        refill(&mut self.target_rows, sequences * shape.target_length(), NO_ROW);
        self.rewards.resize(rows, 0.0);
        self.discounts.resize(rows, 0.0);
        self.bootstrap_rows.resize(rows, 0);
        self.rewarded_steps.resize(rows, 0);
        self.weights.resize(rows, 1.0);

        if shape.has_memory() {
            self.previous_actions.resize(rows * shape.action_width, 0.0);
            self.states.resize(sequences * shape.state_width, 0.0);
        }
    }

    /// Makes room for the observations and actions of `rows` input rows.
    pub(super) fn prepare_inputs(&mut self, shape: &ReplayShape, rows: usize) {
        match self.observations.copies() {
            0 => {
                let space = shape.observation.stacked(shape.frame_stack);
                self.observations = Batch::zeros(&space, rows);
            }
            _ => self.observations.resize(rows),
        }
        self.actions.resize(rows * shape.action_width, 0.0);
        self.draws.clear();
        refill(&mut self.sources, rows, None);
    }
}

fn refill<T: Clone>(values: &mut Vec<T>, len: usize, value: T) {
    values.clear();
    values.resize(len, value);
}
