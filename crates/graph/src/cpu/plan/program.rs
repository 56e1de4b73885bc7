//! The plan of a whole program.

use std::ops::Range;

use super::packing::{Kernel, Packing, Packings};
use super::placement::Planner;
use super::{Routine, Stage};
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
    /// The variables that it changes.
    pub assigned: Vec<Range<usize>>,
    /// Those of its products that are not the usual ones.
    pub kernels: Vec<Kernel>,
    pub(super) shared_len: usize,
}

impl Plan {
    pub fn all(
        blueprint: &Blueprint,
        layout: &Layout,
        level: SimdLevel,
    ) -> (Vec<Self>, Vec<Packing>) {
        let mut packings = Packings::new(blueprint, level);
        let plan = |program| Self::new(program, layout, level, &mut packings);
        (blueprint.programs.iter().map(plan).collect(), packings.all)
    }

    fn new(
        program: &ProgramEntry,
        layout: &Layout,
        level: SimdLevel,
        packings: &mut Packings,
    ) -> Self {
        let &ProgramEntry { ref graph, max_sequences, steps } = program;
        let planner = Planner::new(program, layout, level);

        let copies = graph.assignments.iter().map(|&(variable, id)| {
            (planner.shared_place(id).range(), layout.range(variable).start)
        });
        let stages = schedule::stages(graph);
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
