//! What a replay buffer holds, and the sizes that follow.

use rollick_env::Space;

/// The settings of a replay buffer.
#[derive(Clone, Debug)]
pub struct ReplayShape {
    /// The slots of all copies together, from [`Self::min_capacity`] to [`Self::MAX_CAPACITY`].
    pub capacity: usize,
    /// The copies of the environment.
    pub copies: usize,
    /// One frame, unstacked.
    pub observation: Space,
    /// The frames in an observation.
    pub frame_stack: usize,
    /// The flags in an action mask; 0 keeps no masks.
    pub mask_width: usize,
    /// The numbers in an action.
    pub action_width: usize,
    /// The numbers in all recurrent state; 0 without memory.
    pub state_width: usize,
    /// The most transitions that are trained on together; 1 without memory.
    pub sequence_length: usize,
    /// The most rewards that are summed before bootstrapping.
    pub n_steps: usize,
    /// The discount.
    pub gamma: f32,
    /// The power of |TD error| by which sequences are drawn; `None` draws them uniformly.
    pub priority_exponent: Option<f64>,
}

impl ReplayShape {
    /// Slots are numbered in 32 bits.
    pub const MAX_CAPACITY: usize = u32::MAX as usize;

    /// The fewest slots with which every copy keeps its latest sequence.
    pub fn min_capacity(&self) -> usize {
        // After an ending come its last observation and the next episode's first.
        let ring = self.sequence_length.saturating_add(self.history() + 2);
        ring.saturating_mul(self.copies)
    }

    /// The rows of each sequence that the target networks run on.
    pub fn target_length(&self) -> usize {
        if self.has_memory() { self.sequence_length.saturating_add(self.n_steps) } else { 1 }
    }

    /// The rows in a minibatch of `sequences`.
    pub fn input_rows(&self, sequences: usize) -> usize {
        sequences.saturating_mul(if self.has_memory() { self.target_length() } else { 2 })
    }

    /// The input rows of one of those sequences.
    pub(super) fn rows_of(&self, sequence: usize, sequences: usize) -> impl Iterator<Item = usize> {
        let own = sequence * self.target_length()..(sequence + 1) * self.target_length();
        own.chain((!self.has_memory()).then_some(sequences + sequence))
    }

    pub(super) fn has_memory(&self) -> bool {
        self.state_width > 0
    }

    /// The slots of one copy.
    pub(super) fn ring_capacity(&self) -> usize {
        self.capacity / self.copies
    }

    /// The earlier slots that a row reads: for its older frames, and for the previous action.
    pub(super) fn history(&self) -> usize {
        (self.frame_stack - 1).max(self.has_memory().into())
    }
}
