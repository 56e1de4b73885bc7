//! What a bonus's scores are divided by.

use rollick_state::{State, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Transition;
use crate::experience::Moments;

/// A deviation of fewer scores could be tiny by chance, and make a few rewards huge.
const MIN_SCORES: u64 = 128;

/// What scores are divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Normalization {
    /// Nothing.
    #[serde(alias = "none")]
    Off,
    /// Their running deviation.
    Deviation,
    /// The running deviation of their discounted sum, which runs on across episodes.
    Discounted,
    /// The size of their mean since the last lesson, if that is above 1.
    Mean,
}

pub struct Scale {
    kind: Normalization,
    gamma: f64,
    moments: Moments,
    /// Each copy's discounted sum.
    sums: Vec<f64>,
}

impl Scale {
    pub fn new(kind: Normalization, gamma: f64) -> Self {
        let gamma = if kind == Normalization::Discounted { gamma } else { 0.0 };
        Self { kind, gamma, moments: Moments::new(1), sums: Vec::new() }
    }

    pub fn observe(&mut self, transitions: &[Transition<'_>], scores: &[f32]) {
        for (&Transition { copy, .. }, &score) in transitions.iter().zip(scores) {
            self.sums.resize(self.sums.len().max(copy + 1), 0.0);
            self.sums[copy] = self.gamma * self.sums[copy] + f64::from(score);
            self.moments.add(&[self.sums[copy]]);
        }
    }

    pub fn follow_lesson(&mut self) {
        if self.kind == Normalization::Mean {
            // The old mean stands in, as one score, until new ones arrive.
            let mean = self.moments.means()[0];
            self.moments.clear();
            self.moments.add(&[mean]);
        }
    }

    /// What scores are multiplied by.
    pub fn factor(&self) -> f64 {
        match self.kind {
            Normalization::Off => 1.0,
            Normalization::Mean => self.moments.means()[0].abs().max(1.0).recip(),
            _ if self.moments.count() < MIN_SCORES => 0.0,
            _ => self.moments.deviation(0).recip(),
        }
    }

    pub fn save(&self) -> State<'_> {
        let mut state = self.moments.save();
        state.put("sums", &self.sums);
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.sums = state.get("sums")?;
        self.moments.restore(state)
    }
}
