//! Runs a plan: each pass on the pool, and the shared values between passes on the caller.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use pulp::{Scalar, Simd, WithSimd};

use super::block::Block;
use super::memory::{Buffer, padded};
use super::plan::{Instruction, Place, Stage};
use super::{Cpu, kernels};
use crate::{Op, Program, Rows};

pub struct Run<'a> {
    pub cpu: &'a mut Cpu,
    pub program: Program,
    pub rows: Rows<'a>,
}

impl WithSimd for Run<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let Cpu { plans, shared, tables, lanes, arenas, pool, .. } = self.cpu;
        let (plan, rows, count) = (&plans[self.program.0], &self.rows, self.rows.len());
        assert!(
            (1..=plan.max_rows).contains(&count),
            "this program takes 1 to {} rows",
            plan.max_rows
        );

        for stage in &plan.stages {
            let tasks =
                || stage.routines.iter().flat_map(|r| (0..r.lanes(count)).map(move |l| (r, l)));
            let run_task = |task: usize, thread: usize| {
                let (routine, lane) = tasks().nth(task).expect("a task of this stage");
                let mut arena = arenas[thread].lock().unwrap_or_else(PoisonError::into_inner);
                let mut sums = lanes[task].lock().unwrap_or_else(PoisonError::into_inner);

                sums[..routine.lane_len].fill(0.0);
                for positions in routine.blocks(lane, count) {
                    let arena = arena.cells();
                    Block { simd, shared, tables, rows, positions, arena }.run(routine, &mut sums);
                }
            };

            if stage.is_worth_sharing(count) {
                pool.run(stage.tasks(count), &run_task);
            } else {
                (0..stage.tasks(count)).for_each(|task| run_task(task, 0));
            }

            add_up_lanes(simd, stage, count, lanes, shared);
            for instruction in &stage.shared {
                compute_shared(simd, instruction, count, shared);
            }
        }

        for (source, target) in &plan.assignments {
            shared.copy_within(source.clone(), *target);
        }
    }
}

fn add_up_lanes<S: Simd>(
    simd: S,
    stage: &Stage,
    rows: usize,
    lanes: &mut [Mutex<Buffer>],
    shared: &mut [f32],
) {
    let mut lanes =
        lanes.iter_mut().map(|lane| lane.get_mut().unwrap_or_else(PoisonError::into_inner));
    for routine in &stage.routines {
        for (number, lane) in lanes.by_ref().take(routine.lanes(rows)).enumerate() {
            for (part, start) in &routine.totals {
                let (total, part) = (&mut shared[*start..][..part.len()], &lane[part.clone()]);
                match number {
                    0 => total.copy_from_slice(part),
                    _ => kernels::rows::add(simd, total, part),
                }
            }
        }
    }
}

fn compute_shared<S: Simd>(simd: S, instruction: &Instruction, rows: usize, shared: &mut Buffer) {
    let output = instruction.output.range();
    match &instruction.op {
        Op::Constant(bits) => shared[output].copy_from_slice(bytemuck::cast_slice(bits)),
        Op::RowCount => shared[output.start] = rows as f32,
        Op::Unary(_) | Op::Binary(_) | Op::Select => {
            let cells: &[Cell<S::f32s>] = shared.cells();
            let vectors = |place: &Place| {
                &cells[place.start / S::F32_LANES..][..padded(place.shape.size()) / S::F32_LANES]
            };
            kernels::compute(simd, instruction, vectors);
        }
        // Without a batch to lie along, these treat one float as the vector.
        _ => {
            let cells = shared.cells();
            kernels::compute(Scalar, instruction, |place| &cells[place.range()]);
        }
    }
}
