//! How often each copy's episode has been at each observation.

use std::collections::BTreeMap;

use rollick_env::View;
use rollick_state::{State, StateError};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::bonus::Transition;

/// A key, a count, and their share of a half-full tree.
const BYTES_IN_AN_ENTRY: u128 = 40;

pub struct Visits {
    copies: usize,
    capacity: usize,
    /// For each copy so far, the counts by the hash of the raw observation.
    counts: Vec<BTreeMap<u64, u64>>,
}

impl Visits {
    pub fn new(copies: usize, capacity: usize) -> Self {
        Self { copies, capacity, counts: Vec::new() }
    }

    /// The visits to the next observation, with this one. An episode's first observation counts.
    pub fn count(&mut self, transition: &Transition<'_>) -> u64 {
        self.counts.resize_with(self.copies, BTreeMap::new);
        let counts = &mut self.counts[transition.copy];
        if counts.is_empty() {
            counts.insert(hash(transition.observation), 1);
        }

        let count = counts.entry(hash(transition.next)).or_default();
        *count = count.saturating_add(1);
        let count = *count;
        if transition.outcome.is_ending() || counts.len() > self.capacity {
            counts.clear();
        }
        count
    }

    pub fn forget_all(&mut self) {
        self.counts.clear();
    }

    pub fn planned_bytes(&self) -> u128 {
        self.copies as u128 * self.capacity as u128 * BYTES_IN_AN_ENTRY
    }

    /// As rows of a copy, a hash and a count.
    pub fn save(&self) -> State<'_> {
        let rows = (0..).zip(&self.counts).flat_map(|(copy, counts)| {
            counts.iter().flat_map(move |(&hash, &count)| [copy, hash, count])
        });
        let mut state = State::default();
        state.put("counts", Vec::from_iter(rows));
        state
    }

    /// The rows of copies that the run no longer has are left out.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.counts = vec![BTreeMap::new(); self.copies];
        for &[copy, hash, count] in state.get::<u64>("counts")?.as_chunks().0 {
            if let Some(counts) = self.counts.get_mut(copy as usize) {
                counts.insert(hash, count);
            }
        }
        Ok(())
    }
}

fn hash(observation: View<'_>) -> u64 {
    let leaves = 0..observation.batch.leaves().len();
    leaves.fold(0, |seed, leaf| xxh3_64_with_seed(observation.bytes(leaf), seed))
}

#[cfg(test)]
mod tests {
    use rollick_env::{Batch, Outcome, Values};

    use super::*;

    /// Counts `(copy, from, to, ends)` steps between numbered observations.
    fn counts(capacity: usize, steps: &[(usize, usize, usize, bool)]) -> Vec<u64> {
        let numbers = Batch::from_leaves(4, vec![Values::Floats(vec![0.0, 1.0, 2.0, 3.0])]);
        let mut visits = Visits::new(2, capacity);
        let count = |&(copy, from, to, ends)| {
            let outcome = if ends { Outcome::Truncated } else { Outcome::Continued };
            let (observation, next) = (numbers.view(from), numbers.view(to));
            visits.count(&Transition { copy, observation, action: &[], reward: 0.0, next, outcome })
        };
        steps.iter().map(count).collect()
    }

    #[test]
    fn counts_start_with_the_first_observation_and_keep_to_one_copy_and_one_episode() {
        let steps = [
            (0, 0, 1, false),
            (1, 2, 1, false),
            (0, 1, 0, false),
            (0, 0, 1, true),
            (0, 0, 1, false),
        ];
        assert_eq!(counts(10, &steps), [1, 1, 2, 2, 1]);
    }

    #[test]
    fn a_full_memory_starts_again_from_where_the_copy_is() {
        let steps = [(0, 0, 1, false), (0, 1, 2, false), (0, 2, 2, false), (0, 2, 1, false)];
        assert_eq!(counts(2, &steps), [1, 1, 2, 1]);
    }
}
