//! Turns a scheduled graph into instructions over fixed memory.

mod arena;
mod division;
mod needs;
mod placement;

use std::ops::Range;

pub use division::MAX_LANES_IN_BRANCH;
pub use needs::Needs;

use super::SimdLevel;
use crate::blueprint::ProgramEntry;
use crate::layout::Layout;
use crate::{Blueprint, Column, Op, Shape, schedule};
use division::Division;
use placement::Planner;

pub struct Plan {
    pub max_sequences: usize,
    /// The rows in each sequence.
    pub steps: usize,
    pub stages: Vec<Stage>,
    /// Copies within the shared buffer, made last: a source and where it goes.
    pub assignments: Vec<(Range<usize>, usize)>,
    shared_len: usize,
}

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
    arena_width: usize,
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

impl Plan {
    pub fn all(blueprint: &Blueprint, layout: &Layout, level: SimdLevel) -> Vec<Self> {
        blueprint.programs.iter().map(|program| Self::new(program, layout, level)).collect()
    }

    fn new(program: &ProgramEntry, layout: &Layout, level: SimdLevel) -> Self {
        let &ProgramEntry { ref graph, max_sequences, steps } = program;
        let planner = Planner::new(program, layout, level);

        let copies = graph.assignments.iter().map(|&(variable, id)| {
            (planner.shared_place(id).range(), layout.range(variable).start)
        });
        Self {
            max_sequences,
            steps,
            stages: schedule::stages(graph).iter().map(|stage| planner.stage(stage)).collect(),
            assignments: copies.filter(|(source, target)| source.start != *target).collect(),
            shared_len: planner.shared_len,
        }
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
