//! The interface to whatever owns the memory and runs the programs.

use std::ops::Range;
#[cfg(feature = "gpu")]
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::{Column, Group, Optimizer, Program, Variable};

/// Owns the variables and columns of one [`Blueprint`](crate::Blueprint), and runs its programs.
///
/// A handle from another blueprint, a row out of range or a slice of the wrong length is a
/// mistake in the calling code, and panics.
pub trait Executor: Send + Sync {
    /// Copies a variable's value out.
    fn read(&self, variable: Variable, values: &mut [f32]);

    /// Replaces a variable's value.
    fn write(&mut self, variable: Variable, values: &[f32]);

    /// Copies whole rows out of a column of floats, from `first_row` on.
    fn read_rows(&self, column: Column, first_row: usize, values: &mut [f32]);

    /// Replaces whole rows of a column, from `first_row` on.
    fn write_rows(&mut self, column: Column, first_row: usize, values: Values<'_>);

    /// Runs a program on a batch of at least one row.
    fn run(&mut self, program: Program, rows: Rows<'_>);

    /// Takes one optimiser step along the gradient last computed, and returns that gradient's
    /// norm before clipping. If the norm is not finite, nothing changes.
    fn descend(&mut self, optimizer: Optimizer, learning_rate: f64) -> Norm;

    /// Waits for the norms that are not yet known, and says whether all of those were finite.
    fn settle_norms(&mut self) -> bool {
        true
    }

    /// Why this executor has failed, if it has. Since then, everything has read as zero.
    fn fault(&self) -> Option<Fault> {
        None
    }

    /// `target ← target + rate (source − target)`, for two groups whose variables have the same
    /// shapes in the same order. A rate of 1 copies exactly.
    fn blend(&mut self, target: Group, source: Group, rate: f32);

    /// Starts timing operations afresh, or stops and keeps the totals.
    fn time_operations(&mut self, on: bool);

    /// The time spent on each kind of operation, summed over threads, the longest first.
    fn operation_times(&self) -> Vec<(&'static str, Duration)>;

    /// The value of a variable with one element.
    fn scalar(&self, variable: Variable) -> f32 {
        let mut value = [0.0];
        self.read(variable, &mut value);
        value[0]
    }

    /// A variable's value in a new vector.
    fn to_vec(&self, variable: Variable) -> Vec<f32> {
        let mut values = vec![0.0; variable.shape().size()];
        self.read(variable, &mut values);
        values
    }
}

/// A gradient's norm. A device that runs behind its caller gives it later, so that no step waits.
#[derive(Clone, Debug)]
pub struct Norm(State);

#[derive(Clone, Debug)]
enum State {
    Known(f32),
    #[cfg(feature = "gpu")]
    Pending(Arc<OnceLock<f32>>),
}

impl Norm {
    /// A norm that is known already.
    pub fn known(value: f32) -> Self {
        Self(State::Known(value))
    }

    #[cfg(feature = "gpu")]
    pub(crate) fn pending(cell: Arc<OnceLock<f32>>) -> Self {
        Self(State::Pending(cell))
    }

    /// The norm, if it has come. [`Executor::settle_norms`] gives the steps that were waiting the
    /// norm of their optimiser's last.
    pub fn get(&self) -> Option<f32> {
        match &self.0 {
            State::Known(value) => Some(*value),
            #[cfg(feature = "gpu")]
            State::Pending(cell) => cell.get().copied(),
        }
    }

    /// Whether it is known not to be finite.
    pub fn has_overflowed(&self) -> bool {
        self.get().is_some_and(|norm| !norm.is_finite())
    }
}

/// Why a device cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Its memory is full.
    OutOfMemory,
    /// One array is larger than it allows.
    TooLarge {
        /// The array's size.
        bytes: u64,
        /// The most that the device allows.
        limit: u64,
    },
    /// Anything else, in the driver's words.
    Driver(String),
}

/// Pads the tail of a short sequence in [`Rows::Indices`].
///
/// Padding reads as zeros. It is not counted, summed or stored, and sends no gradient back in time.
pub const NO_ROW: u32 = u32::MAX;

/// The rows that make up a batch.
#[derive(Clone, Debug)]
pub enum Rows<'a> {
    /// Consecutive rows.
    Range(Range<usize>),
    /// Any rows, in this order.
    Indices(&'a [u32]),
}

impl Rows<'_> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Indices(indices) => indices.len(),
        }
    }

    /// The rows that are not padding, in a batch that must suit a program.
    pub(crate) fn count(&self, max_sequences: usize, steps: usize) -> usize {
        let len = self.len();
        assert!(len.is_multiple_of(steps), "this program takes whole sequences of {steps} rows");

        let mut count = len;
        if let Self::Indices(indices) = self {
            count -= indices.iter().filter(|&&row| row == NO_ROW).count();
            let ends_cleanly = |rows: &[u32]| rows.is_sorted_by_key(|&row| row == NO_ROW);
            assert!(
                count == len || indices.chunks(steps).all(ends_cleanly),
                "NO_ROW may pad only the tail of a sequence"
            );
        }
        let max_rows = max_sequences * steps;
        assert!(count > 0 && len <= max_rows, "this program takes 1 to {max_rows} rows");
        count
    }
}

/// Row-major data for a column of the same element type.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// Bytes.
    U8(&'a [u8]),
    /// Floats.
    F32(&'a [f32]),
}
