//! A sum tree, for drawing slots in proportion to a power of their priorities (Schaul et al. 2016).

use std::{array, hint, iter};

use rand::RngExt;
use rollick_state::Random;

/// Under any exponent, masses within these bounds neither vanish nor add up to infinity.
const MASSES: (f64, f64) = (1e-100, 1e100);
/// The draws that go down the tree side by side, so that their cache misses overlap.
const DRAWS_AT_ONCE: usize = 16;

pub struct Priorities {
    exponent: f64,
    /// A power of two.
    leaves: usize,
    /// Node `n` is the sum of `2n` and `2n + 1`, and 1 is the root. Empty until first used.
    nodes: Vec<f64>,
}

impl Priorities {
    pub fn new(slots: usize, exponent: f64) -> Self {
        let leaves = slots.checked_next_power_of_two().unwrap_or(usize::MAX);
        Self { exponent, leaves, nodes: Vec::new() }
    }

    pub fn planned_bytes(&self) -> u128 {
        2 * self.leaves as u128 * size_of::<f64>() as u128
    }

    pub fn set(&mut self, slot: usize, priority: f32) {
        self.set_mass(slot, f64::from(priority).powf(self.exponent).clamp(MASSES.0, MASSES.1));
    }

    pub fn remove(&mut self, slot: usize) {
        self.set_mass(slot, 0.0);
    }

    /// What a slot's probability is proportional to.
    pub fn mass(&self, slot: usize) -> f64 {
        self.nodes[self.leaves + slot]
    }

    /// Independent draws without end. Some slot must have a priority.
    pub fn draws(&self, random: &mut Random) -> impl Iterator<Item = usize> {
        let targets = move || array::from_fn(|_| random.random::<f64>() * self.nodes[1]);
        iter::repeat_with(targets).flat_map(|targets| self.find(targets))
    }

    /// The slots at which the running sum of masses passes each target.
    fn find(&self, mut targets: [f64; DRAWS_AT_ONCE]) -> [usize; DRAWS_AT_ONCE] {
        let mut nodes = [1; DRAWS_AT_ONCE];
        for _ in 0..self.leaves.ilog2() {
            for (node, target) in nodes.iter_mut().zip(&mut targets) {
                let (left, right) = (self.nodes[2 * *node], self.nodes[2 * *node + 1]);
                // Rounding must not lead into an empty subtree.
                let goes_right = (*target >= left) & (right > 0.0);
                *target -=
                    f64::from_bits(hint::select_unpredictable(goes_right, left.to_bits(), 0));
                *node = 2 * *node + usize::from(goes_right);
            }
        }
        nodes.map(|node| node - self.leaves)
    }

    /// Sums are redone and never adjusted, so the tree is an exact function of its leaves.
    fn set_mass(&mut self, slot: usize, mass: f64) {
        if self.nodes.is_empty() {
            self.nodes = vec![0.0; 2 * self.leaves];
        }

        let mut node = self.leaves + slot;
        self.nodes[node] = mass;
        while node > 1 {
            node /= 2;
            self.nodes[node] = self.nodes[2 * node] + self.nodes[2 * node + 1];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_at_the_edges_find_only_slots_that_have_mass() {
        let mut tree = Priorities::new(7, 1.0);
        tree.set(1, 2.0);
        tree.set(4, 3.0);

        for (target, slot) in [(0.0, 1), (1.9, 1), (2.0, 4), (5.0, 4), (5.1, 4)] {
            assert_eq!(tree.find([target; DRAWS_AT_ONCE]), [slot; DRAWS_AT_ONCE]);
        }
    }
}
