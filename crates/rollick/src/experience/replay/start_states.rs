//! One copy's recurrent states, for sequences that start in the middle of an episode.

use std::ops::Range;

use rollick_state::{State, StateError};

use super::ring::Slot;
use super::shape::ReplayShape;

/// Such starts lie at least a sequence apart, so each stretch of that many slots needs one state.
pub struct StartStates {
    /// `[stretch][number]`, as far as it has been written.
    values: Vec<f32>,
    width: usize,
    sequence_length: usize,
    /// The most stretches that a ring overlaps.
    stretches: usize,
}

impl StartStates {
    pub fn new(shape: &ReplayShape) -> Self {
        let &ReplayShape { state_width: width, sequence_length, .. } = shape;
        let stretches = shape.ring_capacity().div_ceil(sequence_length).saturating_add(1);
        Self { values: Vec::new(), width, sequence_length, stretches }
    }

    pub fn planned_bytes(&self) -> u128 {
        self.stretches as u128 * (self.width * size_of::<f32>()) as u128
    }

    pub fn keep(&mut self, start: Slot<'_>, state: &[f32]) {
        let span = self.span(start);
        self.grow_to(span.end);
        self.values[span].copy_from_slice(state);
    }

    /// Gives the state before `start`, which is zero at the start of an episode.
    pub fn recall(&self, start: Slot<'_>, state: &mut [f32]) {
        match self.values.get(self.span(start)) {
            Some(kept) if start.header().age > 0 => state.copy_from_slice(kept),
            _ => state.fill(0.0),
        }
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put("values", &self.values);
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.grow_to(state.len_of::<f32>("values")?.min(self.stretches * self.width));
        state.fill("values", &mut self.values)
    }

    fn span(&self, start: Slot<'_>) -> Range<usize> {
        let stretch = start.serial() / self.sequence_length as u64 % self.stretches as u64;
        stretch as usize * self.width..(stretch as usize + 1) * self.width
    }

    fn grow_to(&mut self, len: usize) {
        if len > self.values.len() {
            self.values.reserve_exact(self.stretches * self.width - self.values.len());
            self.values.resize(len, 0.0);
        }
    }
}
