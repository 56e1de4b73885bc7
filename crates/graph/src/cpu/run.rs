//! Runs a plan: each pass on the pool, and the shared values between passes on the caller.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use pulp::{Scalar, Simd, WithSimd};
use rollick_pool::Pool;

use super::batch::Batch;
use super::memory::{Buffer, chunk_len, padded};
use super::operands::Block;
use super::plan::{Instruction, Kernel, MAX_SHARDS, Place, Routine, has_few_rows};
use super::{Cpu, kernels, row};
use crate::profiler::Profiler;
use crate::{Op, Program, Rows};

const PARTIAL_SUMS: &str = "partial sums";

pub struct Run<'a> {
    pub cpu: &'a mut Cpu,
    pub program: Program,
    pub rows: Rows<'a>,
}

impl WithSimd for Run<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let Cpu {
            plans, shared, packed, tables, kept, partial_sums, arenas, pool, profiler, ..
        } = self.cpu;
        let plan = &plans[self.program.0];
        let batch = Batch::new(self.rows, plan.max_sequences, plan.steps);
        let sequences = batch.sequences;

        let has_few_rows = has_few_rows(sequences, S::F32_LANES);
        for &kernel in &plan.kernels {
            if let (Kernel::Paired(index), _) | (Kernel::MayHaveFewRows(index), true) =
                (kernel, has_few_rows)
            {
                profiler.time("pack weights", || packed.refresh(simd, index, shared));
            }
        }

        for stage in &plan.stages {
            let shards_of = |routine: &Routine| routine.partition.shards(sequences);
            let tasks = || {
                stage.routines.iter().flat_map(|r| (0..shards_of(r)).map(move |shard| (r, shard)))
            };
            let run_task = |task: usize, thread: usize| {
                let (routine, shard) = tasks().nth(task).expect("a task of this stage");
                let mut arena = arenas[thread].lock().unwrap_or_else(PoisonError::into_inner);
                let mut sums = partial_sums[task].lock().unwrap_or_else(PoisonError::into_inner);

                profiler.time(PARTIAL_SUMS, || sums[..routine.sums_len].fill(0.0));
                for block in routine.partition.blocks(shard, sequences) {
                    let (tiles, arena) = (batch.tiles(simd, block), arena.cells());
                    let block =
                        Block { simd, shared, packed, tables, kept, tiles, arena, has_few_rows };
                    block.run(routine, &mut sums, profiler);
                }
            };

            if stage.is_worth_sharing(sequences) {
                pool.run(stage.tasks(sequences), &run_task);
            } else {
                (0..stage.tasks(sequences)).for_each(|task| run_task(task, 0));
            }

            let mut rest = &mut partial_sums[..];
            for routine in &stage.routines {
                let own = rest.split_off_mut(..shards_of(routine)).expect("a buffer for each task");
                add_partial_sums(simd, routine, own, shared, *pool, profiler);
            }
            for instruction in &stage.shared {
                let compute = || compute_shared(simd, instruction, batch.row_count, shared);
                profiler.time(instruction.op.kind(), compute);
            }
        }

        for (source, target) in &plan.assignments {
            profiler.time("assign", || shared.copy_within(source.clone(), *target));
        }
        plan.assigned.iter().for_each(|variable| packed.invalidate(variable.clone()));
    }
}

fn add_partial_sums<S: Simd>(
    simd: S,
    routine: &Routine,
    partial_sums: &mut [Mutex<Buffer>],
    shared: &mut [f32],
    pool: Pool,
    profiler: &Profiler,
) {
    let mut buffers: [&[f32]; MAX_SHARDS] = Default::default();
    let buffers = &mut buffers[..partial_sums.len()];
    for (buffer, sums) in buffers.iter_mut().zip(partial_sums) {
        *buffer = sums.get_mut().unwrap_or_else(PoisonError::into_inner);
    }

    for (part, start) in &routine.totals {
        let len = chunk_len(part.len());
        let chunks = shared[*start..][..part.len()].chunks_mut(len).enumerate();
        pool.for_each(chunks, |(chunk, total)| {
            let first = part.start + chunk * len;
            profiler.time(PARTIAL_SUMS, || kernels::rows::add_up(simd, total, buffers, first));
        });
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
            row::compute(simd, instruction, vectors);
        }
        // Without a batch to lie along, these treat one float as the vector.
        _ => {
            let cells = shared.cells();
            row::compute(Scalar, instruction, |place| &cells[place.range()]);
        }
    }
}
