//! What a plan is made of.

use std::ops::Range;

use super::packing::Kernel;
use super::partition::{self, Partition};
use super::place::Place;
use crate::cpu::kernels::Epilogue;
use crate::{Column, Op};

pub struct Stage {
    pub routines: Vec<Routine>,
    pub shared: Vec<Instruction>,
}

/// What one branch does to each block.
pub struct Routine {
    pub instructions: Vec<Instruction>,
    pub stores: Vec<(Column, Place)>,
    /// A range of each shard's partial sums, and where in the shared buffer its total goes.
    pub totals: Vec<(Range<usize>, usize)>,
    pub sums_len: usize,
    pub partition: Partition,
    /// The arena's floats for each row.
    pub(super) arena_width: usize,
}

pub struct Instruction {
    pub op: Op,
    pub inputs: Vec<Place>,
    /// For a sum over rows, a place in the shard's partial sums.
    pub output: Place,
    /// Working memory, for the kernels that need some.
    pub workspace: Option<Place>,
    pub kernel: Kernel,
    pub epilogue: Epilogue<Place>,
}

impl Stage {
    /// A pass has a task for each shard of each routine.
    pub fn tasks(&self, sequences: usize) -> usize {
        self.routines.iter().map(|routine| routine.partition.shards(sequences)).sum()
    }

    /// Whether a pass is long enough to share between threads.
    pub fn is_worth_sharing(&self, sequences: usize) -> bool {
        let work = self.routines.iter().map(|routine| routine.partition.work(sequences));
        work.sum::<usize>() >= partition::SHARED_WORK
    }
}
