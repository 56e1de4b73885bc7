//! How a bonus's scores are normalised.

use rollick_state::{State, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Transition;
use crate::experience::DiscountedSums;

/// A deviation of fewer scores could be tiny by chance, and make a few rewards huge.
const MIN_SCORES: u64 = 128;
/// The updates over which the `standard` statistics forget.
const REMEMBERED_UPDATES: u64 = 10;

/// How scores are normalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Normalization {
    /// Not at all.
    #[serde(alias = "none")]
    Off,
    /// Divided by their running deviation.
    Deviation,
    /// Divided by the running deviation of their discounted sum, which runs on across episodes.
    Discounted,
    /// Divided by the size of their mean since the last update, if that is above 1.
    Mean,
    /// Less their mean, and divided by their deviation. Both forget over about ten updates.
    Standard,
}

impl Normalization {
    /// Whether multiplying all scores by a constant leaves the rewards as they are.
    pub(super) fn cancels_factors(self) -> bool {
        matches!(self, Self::Deviation | Self::Discounted | Self::Standard)
    }
}

pub struct Scale {
    kind: Normalization,
    sums: DiscountedSums,
    /// The scores that the `standard` statistics count as, at most.
    horizon: u64,
}

impl Scale {
    pub fn new(kind: Normalization, gamma: f64, every_steps: usize) -> Self {
        let gamma = if kind == Normalization::Discounted { gamma } else { 0.0 };
        let horizon = (REMEMBERED_UPDATES * every_steps as u64).max(MIN_SCORES);
        Self { kind, sums: DiscountedSums::new(gamma), horizon }
    }

    pub fn observe(&mut self, transitions: &[Transition<'_>], scores: &[f32]) {
        for (&Transition { copy, .. }, &score) in transitions.iter().zip(scores) {
            self.sums.add(copy, score);
        }
        if self.kind == Normalization::Standard {
            self.sums.moments.forget_beyond(self.horizon);
        }
    }

    pub fn after_update(&mut self) {
        if self.kind == Normalization::Mean {
            // The old mean stands in, as one score, until new ones arrive.
            let mean = self.sums.moments.means()[0];
            self.sums.moments.clear();
            self.sums.moments.add(&[mean]);
        }
    }

    /// What is subtracted from scores.
    pub fn centre(&self) -> f64 {
        if self.kind == Normalization::Standard { self.sums.moments.means()[0] } else { 0.0 }
    }

    /// What they are then multiplied by.
    pub fn factor(&self) -> f64 {
        match self.kind {
            Normalization::Off => 1.0,
            Normalization::Mean => self.sums.moments.means()[0].abs().max(1.0).recip(),
            _ if self.sums.moments.count() < MIN_SCORES => 0.0,
            _ => self.sums.moments.deviation(0).recip(),
        }
    }

    pub fn save(&self) -> State<'_> {
        self.sums.save()
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.sums.restore(state)
    }
}
