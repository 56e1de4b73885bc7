//! What a policy carries from one step of an episode to the next: stacked frames, and the states
//! of its network.
//!
//! Training stacks frames in the environment, where bytes stay bytes. A finished policy does it in
//! its graph, so that it takes the environment's own observations wherever it runs.

use rollick_graph::Tensor;

use crate::network::{Inputs, Network, Question, slicer};

/// What a policy remembers of each episode in a batch, as `[episode][number]`.
///
/// Zeros, or no numbers at all, mean that an episode is starting. A policy that remembers nothing
/// leaves it empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory(#[doc(hidden)] pub Vec<f32>);

impl Memory {
    /// Starts a new episode in one of `rows` rows.
    pub fn forget(&mut self, row: usize, rows: usize) {
        let width = self.0.len() / rows;
        self.0[row * width..][..width].fill(0.0);
    }
}

/// The layout of a [`Memory`]. With stacked frames it starts with a flag that the episode has
/// begun, and each leaf's earlier frames. Then come the network's states.
pub struct MemoryLayout<'a> {
    network: &'a dyn Network,
    depth: usize,
    /// Whether to keep what only the critic needs.
    with_critic: bool,
}

impl<'a> MemoryLayout<'a> {
    pub fn new(network: &'a dyn Network, depth: usize, with_critic: bool) -> Self {
        Self { network, depth, with_critic }
    }

    pub fn width(&self) -> usize {
        let leaves = self.network.preprocessor().spaces.observation.leaves("");
        let frame: usize = (0..leaves.len())
            .filter(|&leaf| self.keeps(leaf))
            .map(|leaf| leaves[leaf].1.size())
            .sum();
        let states: usize = self.network.state_widths()[..self.state_count()].iter().sum();
        usize::from(self.depth > 1) + (self.depth - 1) * frame + states
    }

    /// The answer for one frame of each leaf, and the memory for the next step.
    pub fn forward(
        &self,
        frames: Vec<Tensor>,
        legal: Option<Tensor>,
        memory: Option<Tensor>,
        question: Question,
    ) -> (Tensor, Option<Tensor>) {
        let mut slices = memory.map(slicer);
        let mut recall = |len| slices.as_mut().expect("a column as wide as the memory")(len);
        let (mut leaves, mut remembered) = (frames, Vec::new());

        if self.depth > 1 {
            let has_begun = recall(1);
            remembered.push(Tensor::constant(&[1.0]).broadcast_to(has_begun.shape()));
            for (index, leaf) in leaves.iter_mut().enumerate() {
                let (size, repeated) =
                    (leaf.shape().size(), Tensor::concat(&vec![*leaf; self.depth - 1]));
                let kept = (self.depth - 1) * size;
                let earlier = if self.keeps(index) {
                    has_begun.select(recall(kept), repeated)
                } else {
                    repeated
                };
                *leaf = Tensor::concat(&[earlier, *leaf]);
                remembered.extend(self.keeps(index).then(|| leaf.slice(size, kept)));
            }
        }

        // A zero for each row. It comes from a leaf that the actor reads, as exports have no other.
        let read = (0..leaves.len()).find(|&leaf| self.network.actor_reads(leaf));
        let zero = 0.0 * leaves[read.expect("an actor reads something")].slice(0, 1);
        // What stands for the critic's state, if it is not kept, reaches no result that is.
        let states = self.network.state_widths().into_iter().enumerate().map(|(index, width)| {
            if index < self.state_count() {
                recall(width)
            } else {
                zero * Tensor::constant(&vec![0.0; width])
            }
        });
        let inputs = Inputs::new(leaves, legal, states.collect(), zero.reshape(&[]));

        let (answer, states) = self.network.answer(&inputs, question);
        remembered.extend(&states[..self.state_count()]);
        (answer, (!remembered.is_empty()).then(|| Tensor::concat(&remembered)))
    }

    fn keeps(&self, leaf: usize) -> bool {
        self.with_critic || self.network.actor_reads(leaf)
    }

    fn state_count(&self) -> usize {
        match self.with_critic {
            true => self.network.state_widths().len(),
            false => self.network.actor_states(),
        }
    }
}
