//! Running normalisation of observations and rewards.

use std::ops::Range;

use rollick_env::{Batch, Outcome, Values};
use rollick_graph::Executor;
use rollick_state::{State, StateError};

use super::DiscountedSums;
use super::moments::Moments;
use crate::network::Standardizer;

/// Gathers statistics as observations arrive. The network sees them only when they are published,
/// so that a rollout is collected and trained on under the same ones.
pub struct ObservationStatistics {
    pub min_deviation: f64,
    leaves: Vec<(Standardizer, Moments)>,
    buffer: Vec<f32>,
}

impl ObservationStatistics {
    pub fn new(standardizers: impl Iterator<Item = Standardizer>) -> Self {
        let leaves = standardizers.map(|leaf| (leaf, Moments::new(leaf.mean.shape().size())));
        Self { min_deviation: 0.0, leaves: leaves.collect(), buffer: Vec::new() }
    }

    /// Whether there is something to normalise, and nothing yet to do it by.
    pub fn need_samples(&self) -> bool {
        self.leaves.iter().any(|(_, moments)| moments.is_empty())
    }

    pub fn observe(&mut self, batch: &Batch) {
        self.observe_some(batch, 0..batch.copies());
    }

    pub fn observe_some(&mut self, batch: &Batch, copies: Range<usize>) {
        for (standardizer, moments) in &mut self.leaves {
            let span = batch.span(standardizer.leaf, copies.clone());
            match &batch.leaves()[standardizer.leaf] {
                Values::Bytes(bytes) => moments.add_runs(&bytes[span], standardizer.run),
                Values::Floats(floats) => moments.add_runs(&floats[span], standardizer.run),
            }
        }
    }

    /// Goes on from the statistics that the network has, as if they came from `count` samples.
    pub fn adopt(&mut self, executor: &dyn Executor, count: u64) {
        for (Standardizer { mean, deviation, .. }, moments) in &mut self.leaves {
            moments.assume(count, &executor.to_vec(*mean), &executor.to_vec(*deviation));
        }
    }

    pub fn publish(&mut self, executor: &mut dyn Executor) {
        for (standardizer, moments) in &self.leaves {
            let width = moments.means().len();
            self.buffer.clear();
            self.buffer.extend(moments.means().iter().map(|&mean| mean as f32));
            let deviation = |index| moments.deviation(index).max(self.min_deviation) as f32;
            self.buffer.extend((0..width).map(deviation));

            executor.write(standardizer.mean, &self.buffer[..width]);
            executor.write(standardizer.deviation, &self.buffer[width..]);
        }
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        for (standardizer, moments) in &self.leaves {
            state.put_child(&standardizer.leaf.to_string(), moments.save());
        }
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        let mut leaves = self.leaves.iter_mut();
        leaves.try_for_each(|(standardizer, moments)| {
            moments.restore(&state.child(&standardizer.leaf.to_string()))
        })
    }
}

/// Replaces each reward by −1, 0 or 1.
pub fn signs(rewards: &mut [f32]) {
    rewards
        .iter_mut()
        .filter(|reward| **reward != 0.0)
        .for_each(|reward| *reward = reward.signum());
}

/// Divides rewards by the running deviation of their discounted sum, and clips them.
pub struct RewardScaler {
    clip: f32,
    /// They restart with each episode.
    sums: DiscountedSums,
}

impl RewardScaler {
    pub fn new(gamma: f64, clip: f64) -> Self {
        Self { clip: clip as f32, sums: DiscountedSums::new(gamma) }
    }

    pub fn forget_episodes(&mut self) {
        self.sums.resize(0);
    }

    /// Takes in a `[step][copy]` stretch of experience.
    pub fn observe(&mut self, rewards: &[f32], outcomes: &[Outcome], copies: usize) {
        self.sums.resize(copies);
        for (index, (&reward, &outcome)) in rewards.iter().zip(outcomes).enumerate() {
            if outcome == Outcome::Idle {
                continue;
            }
            self.sums.add(index % copies, reward);
            if outcome.is_ending() {
                self.sums.restart(index % copies);
            }
        }
    }

    pub fn apply(&self, rewards: &mut [f32]) {
        let deviation = self.sums.moments.deviation(0) as f32;
        rewards
            .iter_mut()
            .for_each(|reward| *reward = (*reward / deviation).clamp(-self.clip, self.clip));
    }

    pub fn save(&self) -> State<'_> {
        self.sums.save()
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.sums.restore(state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewards_are_divided_by_the_deviation_of_their_discounted_sums() {
        // The sums are 2, 5, then 2 and 5 again in a new episode: deviation 1.5.
        let mut rewards = [2.0, 4.0, 2.0, 4.0];
        let outcomes =
            [Outcome::Continued, Outcome::Truncated, Outcome::Continued, Outcome::Continued];
        let mut scaler = RewardScaler::new(0.5, 2.0);
        scaler.observe(&rewards, &outcomes, 1);
        scaler.apply(&mut rewards);
        assert_eq!(rewards, [2.0 / 1.5, 2.0, 2.0 / 1.5, 2.0]);
    }
}
