//! What a plan is made of.

use std::ops::Range;

use super::division::{self, Division};
use crate::{Column, Op, Shape};

pub struct Stage {
    pub routines: Vec<Routine>,
    pub shared: Vec<Instruction>,
}

/// What one branch does to each block.
pub struct Routine {
    pub instructions: Vec<Instruction>,
    pub stores: Vec<(Column, Place)>,
    /// A stretch of each lane, and the place in the shared buffer that gets its total.
    pub totals: Vec<(Range<usize>, usize)>,
    pub lane_len: usize,
    pub division: Division,
    /// The arena's floats for each row.
    pub(super) arena_width: usize,
}

pub struct Instruction {
    pub op: Op,
    pub inputs: Vec<Place>,
    /// For a sum over rows, a place in the lane.
    pub output: Place,
    /// Working memory, for the kernels that need some.
    pub spare: Option<Place>,
}

/// A value's memory: floats into the shared buffer or, if batched, floats a row into the arena.
#[derive(Clone, Copy)]
pub struct Place {
    pub start: usize,
    pub shape: Shape,
}

impl Place {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.shape.size()
    }
}

impl Stage {
    /// A pass has a task for each lane of each routine.
    pub fn tasks(&self, sequences: usize) -> usize {
        self.routines.iter().map(|routine| routine.division.lanes(sequences)).sum()
    }

    /// Whether a pass is long enough to share between threads.
    pub fn is_worth_sharing(&self, sequences: usize) -> bool {
        let work = self.routines.iter().map(|routine| routine.division.work(sequences));
        work.sum::<usize>() >= division::SHARED_WORK
    }
}
