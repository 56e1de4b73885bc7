//! The order in which a rollout's rows are visited.

use rand::seq::SliceRandom;
use rollick_graph::Rows;
use rollick_state::Random;

pub struct Minibatches {
    pub rows: Vec<u32>,
    pub random: Random,
}

impl Minibatches {
    /// One pass over the rows in a new order. The last minibatch may be short.
    pub fn epoch(&mut self, size: usize) -> impl Iterator<Item = Rows<'_>> {
        self.rows.shuffle(&mut self.random);
        self.rows.chunks(size).map(Rows::Indices)
    }
}
