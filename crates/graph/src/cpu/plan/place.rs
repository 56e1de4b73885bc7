//! Where a value lies.

use std::ops::Range;

use crate::Shape;

/// A value's memory: floats into the shared buffer or, if batched, floats a row into the arena.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub start: usize,
    pub shape: Shape,
    /// Its lines along the last axis, which would otherwise cost a division at every use.
    pub lines: usize,
}

impl Place {
    pub fn new(start: usize, shape: Shape) -> Self {
        Self { start, shape, lines: shape.size() / shape.width() }
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.shape.size()
    }
}
