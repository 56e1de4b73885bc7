//! The plan of a whole program.

use std::ops::Range;

use super::Stage;
use super::placement::Planner;
use crate::blueprint::ProgramEntry;
use crate::layout::Layout;
use crate::{Blueprint, SimdLevel, schedule};

pub struct Plan {
    pub max_sequences: usize,
    /// The rows in each sequence.
    pub steps: usize,
    pub stages: Vec<Stage>,
    /// Copies within the shared buffer, made last: a source and where it goes.
    pub assignments: Vec<(Range<usize>, usize)>,
    pub(super) shared_len: usize,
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
