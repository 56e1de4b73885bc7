//! What a bonus's scores are divided by.

use rollick_state::{State, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Transition;
use crate::experience::DiscountedSums;

/// A deviation of fewer scores could be tiny by chance, and make a few rewards huge.
const MIN_SCORES: u64 = 128;

/// What scores are divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Normalization {
    /// Nothing.
    #[serde(alias = "none")]
    Off,
    /// Their running deviation.
    Deviation,
    /// The running deviation of their discounted sum, which runs on across episodes.
    Discounted,
    /// The size of their mean since the last update, if that is above 1.
    Mean,
}

pub struct Scale {
    kind: Normalization,
    sums: DiscountedSums,
}

impl Scale {
    pub fn new(kind: Normalization, gamma: f64) -> Self {
        let gamma = if kind == Normalization::Discounted { gamma } else { 0.0 };
        Self { kind, sums: DiscountedSums::new(gamma) }
    }

    pub fn observe(&mut self, transitions: &[Transition<'_>], scores: &[f32]) {
        for (&Transition { copy, .. }, &score) in transitions.iter().zip(scores) {
            self.sums.add(copy, score);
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

    /// What scores are multiplied by.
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
