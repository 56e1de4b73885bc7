//! The recurrent cells, and what a run along a sequence records of each step.

use serde::{Deserialize, Serialize};

/// A recurrent cell, with PyTorch's formulas and order of gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cell {
    /// Long short-term memory (Hochreiter and Schmidhuber 1997), with gates `i, f, g, o`.
    Lstm,
    /// The gated recurrent unit (Cho et al. 2014), with gates `r, z, n`.
    Gru,
}

impl Cell {
    /// The number of gates, the candidate included.
    pub fn gates(self) -> usize {
        match self {
            Self::Lstm => 4,
            Self::Gru => 3,
        }
    }

    /// The width of the state of `size` units: `[h, c]` for an LSTM, and `h` for a GRU.
    pub fn state_width(self, size: usize) -> usize {
        match self {
            Self::Lstm => 2 * size,
            Self::Gru => size,
        }
    }
}

/// Derivatives see four pre-activations in either cell. A GRU's are `r`, `z`, the recurrent part
/// of `n` and the input's part of `n`; its weight feeds the first three.
pub(crate) const PRE_ACTIVATIONS: usize = 4;

/// Where each part starts in a row of [`Op::Unroll`](crate::Op::Unroll). The new state is first.
///
/// For pre-activations `p`, a step's Jacobian is
///
/// ```text
/// dc = slope₀ dp₀ + slope₁ dp₁ + slope₂ dp₂ + forget × d(memory)
/// dh = slope₃ dp₃ + dh_dc × dc
/// ```
///
/// where the memory is an LSTM's previous `c`, and a GRU's previous `h`.
#[derive(Clone, Copy)]
pub(crate) struct History {
    pub previous_h: usize,
    pub slopes: usize,
    /// An LSTM's forget gate, or a GRU's update gate.
    pub forget: usize,
    pub dh_dc: usize,
    /// One number, which is not zero if the step started from its own row's state.
    pub restarted: usize,
    pub width: usize,
}

impl History {
    pub fn of(cell: Cell, size: usize) -> Self {
        let previous_h = cell.state_width(size);
        let slopes = previous_h + size;
        let forget = slopes + PRE_ACTIVATIONS * size;
        let dh_dc = forget + size;
        let restarted = dh_dc + size;
        Self { previous_h, slopes, forget, dh_dc, restarted, width: restarted + 1 }
    }
}
