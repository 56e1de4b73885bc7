//! What a plan is made of.

use std::ops::Range;

use super::packing::Kernel;
use super::partition::{self, Partition};
use super::place::Place;
use crate::cpu::kernels::Epilogue;
use crate::{Column, Node, Op};

pub struct Stage {
    pub routines: Vec<Routine>,
    pub shared: Vec<Instruction>,
}

/// What one branch does to each block.
pub struct Routine {
    pub steps: Vec<Step>,
    pub stores: Vec<(Column, Place)>,
    /// A range of each shard's partial sums, and where in the shared buffer its total goes.
    pub totals: Vec<(Range<usize>, usize)>,
    pub sums_len: usize,
    pub partition: Partition,
    /// The arena's floats for each row.
    pub(super) arena_width: usize,
}

#[expect(clippy::large_enum_variant, reason = "most steps are the large one")]
pub enum Step {
    Single(Instruction),
    Chain(Chain),
}

/// Element-wise instructions that all run on one slice of the elements, and then on the next. So
/// what one passes to another stays in the first cache.
pub struct Chain {
    /// A value that nothing reads after the chain has room for only one slice. An operand that is
    /// not batched is a scalar, or is repeated for every row.
    pub instructions: Vec<Instruction>,
    /// The elements in a row of each value, and in a slice.
    pub size: usize,
    pub slice: usize,
    /// Whether an operand is a whole shared row, so that no slice may cross into the next tile.
    pub goes_by_tile: bool,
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

impl Instruction {
    pub fn new(node: &Node, inputs: Vec<Place>, output: Place) -> Self {
        let (op, kernel, epilogue) = (node.op.clone(), Kernel::Usual, Epilogue::Nothing);
        Self { op, inputs, output, workspace: None, kernel, epilogue }
    }
}

impl Chain {
    pub fn new(instructions: Vec<Instruction>, size: usize, slice: usize) -> Self {
        let is_row = |place: &Place| !place.shape.is_batched() && place.shape.size() > 1;
        let reads_row = |own: &Instruction| own.op != Op::Repeat && own.inputs.iter().any(is_row);
        Self { goes_by_tile: instructions.iter().any(reads_row), instructions, size, slice }
    }
}

impl Routine {
    pub fn kernels(&self) -> impl Iterator<Item = Kernel> {
        self.steps.iter().filter_map(|step| match step {
            Step::Single(own) if own.kernel != Kernel::Usual => Some(own.kernel),
            _ => None,
        })
    }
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
