//! The spread of discounted sums, by which rewards and bonuses are scaled.

use rollick_state::{State, StateError};

use super::moments::Moments;

/// Each copy's discounted sum so far, and the moments of every value that those have taken.
pub struct DiscountedSums {
    gamma: f64,
    sums: Vec<f64>,
    pub moments: Moments,
}

impl DiscountedSums {
    pub fn new(gamma: f64) -> Self {
        Self { gamma, sums: Vec::new(), moments: Moments::new(1) }
    }

    pub fn resize(&mut self, copies: usize) {
        self.sums.resize(copies, 0.0);
    }

    pub fn add(&mut self, copy: usize, value: f32) {
        self.resize(self.sums.len().max(copy + 1));
        self.sums[copy] = self.gamma * self.sums[copy] + f64::from(value);
        self.moments.add(&[self.sums[copy]]);
    }

    pub fn restart(&mut self, copy: usize) {
        self.sums[copy] = 0.0;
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
