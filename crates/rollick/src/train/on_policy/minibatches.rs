//! The order in which a rollout's rows are visited.
//!
//! Each copy's rows are cut into sequences of one length, and a minibatch is whole sequences.
//! Without memory that length is 1.

use rand::seq::SliceRandom;
use rollick_env::Outcome;
use rollick_graph::NO_ROW;
use rollick_state::Random;

use super::rollout::RolloutShape;

pub struct Minibatches {
    pub random: Random,
    /// `[sequence][step]`, with short sequences padded.
    rows: Vec<u32>,
    shape: RolloutShape,
    order: Vec<u32>,
    picked: Vec<u32>,
}

impl Minibatches {
    pub fn new(shape: RolloutShape, random: Random) -> Self {
        Self { random, rows: Vec::new(), shape, order: Vec::new(), picked: Vec::new() }
    }

    /// Cuts a new rollout, leaving out the rows where a copy was idle.
    pub fn cut(&mut self, outcomes: &[Outcome]) {
        let RolloutShape { copies, sequence_length, .. } = self.shape;
        let is_transition = |&row: &u32| outcomes[row as usize] != Outcome::Idle;
        let all = 0..outcomes.len() as u32;

        self.rows.clear();
        if sequence_length == 1 {
            self.rows.extend(all.filter(is_transition));
        } else {
            for copy in 0..copies {
                self.rows.extend(all.clone().skip(copy).step_by(copies).filter(is_transition));
                self.rows.resize(self.rows.len().next_multiple_of(sequence_length), NO_ROW);
            }
        }
        self.order.clear();
        self.order.extend(0..(self.rows.len() / sequence_length) as u32);
    }

    /// The whole rollout as one batch.
    pub fn all(&self) -> &[u32] {
        &self.rows
    }

    /// Every `nth` sequence, as one batch.
    pub fn every(&mut self, nth: usize) -> &[u32] {
        self.picked.clear();
        self.picked.extend(self.rows.chunks(self.shape.sequence_length).step_by(nth).flatten());
        &self.picked
    }

    /// One pass in a new order, about `size` rows at a time. The last minibatch may be short.
    pub fn epoch(&mut self, size: usize) -> impl Iterator<Item = &[u32]> {
        let len = self.shape.sequence_length;
        self.order.shuffle(&mut self.random);
        self.picked.clear();
        for &sequence in &self.order {
            self.picked.extend(self.rows[sequence as usize * len..][..len].iter().copied());
        }
        self.picked.chunks(self.shape.sequences_in(size) * len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_follow_one_copy_and_skip_its_idle_rows() {
        let shape = RolloutShape { steps: 4, copies: 2, sequence_length: 3 };
        let mut outcomes = [Outcome::Continued; 8];
        (outcomes[1], outcomes[3]) = (Outcome::Terminated, Outcome::Idle);

        let mut minibatches = Minibatches::new(shape, rollick_state::stream(0, "test"));
        minibatches.cut(&outcomes);
        let mut sequences: Vec<_> = minibatches.epoch(4).collect();
        sequences.sort();
        assert_eq!(sequences, [[0, 2, 4], [1, 5, 7], [6, NO_ROW, NO_ROW]]);
    }
}
