//! What a policy carries from one step of an episode to the next: its stacked frames.
//!
//! Training stacks frames in the environment, where bytes stay bytes. A finished policy does it in
//! its graph, so that it takes the environment's own observations wherever it runs.

use rollick_env::Space;
use rollick_graph::Tensor;

/// What a policy remembers of each episode in a batch, as `[episode][number]`.
///
/// Zeros, or no numbers at all, mean that an episode is starting. A policy that remembers nothing
/// leaves it empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory(pub Vec<f32>);

impl Memory {
    /// Starts a new episode in one of `rows` rows.
    pub fn forget(&mut self, row: usize, rows: usize) {
        let width = self.0.len() / rows;
        self.0[row * width..][..width].fill(0.0);
    }
}

/// A flag that the episode has begun, then each leaf's earlier frames.
pub fn width(observation: &Space, depth: usize) -> Option<usize> {
    (depth > 1).then(|| 1 + (depth - 1) * observation.size())
}

/// Each leaf's `depth` frames, and the memory for the next step.
pub fn stack_frames(leaves: &[Tensor], memory: Tensor, depth: usize) -> (Vec<Tensor>, Tensor) {
    let has_begun = memory.slice(0, 1);
    let (mut stacks, mut remembered) =
        (Vec::new(), vec![Tensor::constant(&[1.0]).broadcast_to(has_begun.shape())]);

    let mut start = 1;
    for &frame in leaves {
        let (size, kept) = (frame.shape().size(), (depth - 1) * frame.shape().size());
        let earlier =
            has_begun.select(memory.slice(start, kept), Tensor::concat(&vec![frame; depth - 1]));
        let stack = Tensor::concat(&[earlier, frame]);

        stacks.push(stack);
        remembered.push(stack.slice(size, kept));
        start += kept;
    }
    (stacks, Tensor::concat(&remembered))
}
