//! The buffers and threads that suit every plan.

use super::Plan;
use crate::Blueprint;
use crate::cpu::memory::chunk_len;
use crate::layout::Layout;

/// Lengths are in floats.
pub struct Requirements {
    pub shared: usize,
    /// For each task of a pass.
    pub partial_sums: Vec<usize>,
    pub arena: usize,
    pub threads: usize,
}

impl Requirements {
    pub fn of(blueprint: &Blueprint, plans: &[Plan], layout: &Layout, threads: usize) -> Self {
        let (mut shared, mut partial_sums, mut arena) = (layout.len, Vec::new(), 0);
        for plan in plans {
            shared = shared.max(plan.shared_len);

            for stage in &plan.stages {
                // Which routine a task serves depends on the batch, so any may need the longest.
                let longest = stage.routines.iter().map(|routine| routine.sums_len).max();
                let tasks = stage.tasks(plan.max_sequences);
                partial_sums.resize(partial_sums.len().max(tasks), 0);
                partial_sums[..tasks]
                    .iter_mut()
                    .for_each(|len| *len = longest.unwrap_or(0).max(*len));

                for routine in &stage.routines {
                    let sequences = routine.partition.largest_block(plan.max_sequences);
                    let rows = sequences.saturating_mul(plan.steps);
                    arena = rows.saturating_mul(routine.arena_width).max(arena);
                }
            }
        }

        let gradients = blueprint.optimizers.iter().map(|entry| layout.group(entry.gradients));
        let chunks = gradients.map(|range| range.len().div_ceil(chunk_len(range.len())));
        let useful_threads = chunks.fold(partial_sums.len().max(1), usize::max);
        Self { shared, partial_sums, arena, threads: threads.clamp(1, useful_threads) }
    }

    pub fn floats(&self) -> u128 {
        let partial_sums: u128 = self.partial_sums.iter().map(|&len| len as u128).sum();
        self.shared as u128 + partial_sums + self.threads as u128 * self.arena as u128
    }
}
