//! The plan of a whole program.

use std::ops::Range;

use super::packing::{Kernel, Packing, Packings};
use super::placement::Planner;
use super::{Routine, Stage, keeping};
use crate::blueprint::ProgramEntry;
use crate::layout::Layout;
use crate::{Blueprint, Column, SimdLevel, schedule};

pub struct Plan {
    pub max_sequences: usize,
    /// The rows in each sequence.
    pub steps: usize,
    pub stages: Vec<Stage>,
    /// Copies within the shared buffer, made last: a source and where it goes.
    pub assignments: Vec<(Range<usize>, usize)>,
    /// The variables that it changes.
    pub assigned: Vec<Range<usize>>,
    /// Those of its products that are not the usual ones.
    pub kernels: Vec<Kernel>,
    pub(super) shared_len: usize,
}

/// The plan of each program, and what those add to the executor's memory.
pub struct Plans {
    pub plans: Vec<Plan>,
    pub packings: Vec<Packing>,
    /// The blueprint's, and then those that keep values between passes.
    pub columns: Vec<Column>,
}

impl Plans {
    pub fn new(blueprint: &Blueprint, layout: &Layout, level: SimdLevel) -> Self {
        let mut packings = Packings::new(blueprint, level);
        let mut columns = blueprint.columns.clone();
        let plan = |program| Plan::new(program, layout, level, &mut packings, &mut columns);
        let plans = blueprint.programs.iter().map(plan).collect();
        Self { plans, packings: packings.all, columns }
    }
}

impl Plan {
    fn new(
        program: &ProgramEntry,
        layout: &Layout,
        level: SimdLevel,
        packings: &mut Packings,
        columns: &mut Vec<Column>,
    ) -> Self {
        let &ProgramEntry { ref graph, max_sequences, steps } = program;
        let planner = Planner::new(program, layout, level);

        let copies = graph.assignments.iter().map(|&(variable, id)| {
            (planner.shared_place(id).range(), layout.range(variable).start)
        });
        let stages = schedule::stages(graph, |id| keeping::column_for(program, id, columns));
        let stages: Vec<_> = stages.iter().map(|stage| planner.stage(stage, packings)).collect();
        Self {
            max_sequences,
            steps,
            kernels: stages
                .iter()
                .flat_map(|own| &own.routines)
                .flat_map(Routine::kernels)
                .collect(),
            stages,
            assigned: graph
                .assignments
                .iter()
                .map(|&(variable, _)| layout.range(variable))
                .collect(),
            assignments: copies.filter(|(source, target)| source.start != *target).collect(),
            shared_len: planner.shared_len,
        }
    }
}
