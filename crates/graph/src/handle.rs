//! Handles to what a [`Blueprint`](crate::Blueprint) declares.

use crate::Shape;

/// Variables that lie in one flat buffer, and are optimised together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group(pub(crate) usize);

/// An array of floats that all rows share: a weight, a statistic or a scheduled value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub(crate) id: usize,
    pub(crate) shape: Shape,
}

/// A table of data with one fixed-shape value in each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub(crate) id: usize,
    pub(crate) shape: Shape,
    pub(crate) element: Element,
    pub(crate) rows: usize,
    /// Whether the batch's n-th row is row n here, whichever rows the run names.
    pub(crate) by_position: bool,
}

/// How a column stores its numbers. Programs always see floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// Bytes.
    U8,
    /// Single-precision floats.
    F32,
}

/// A traced computation that an executor can run on a batch of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Program(pub(crate) usize);

/// An update rule for some groups, with the gradient and the averages that it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Optimizer(pub(crate) usize);

impl Variable {
    /// The variable's shape.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }
}

impl Column {
    /// The shape that [`Column::read`] gives.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }
}
