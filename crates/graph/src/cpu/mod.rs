//! The CPU executor.
//!
//! A batch is cut into blocks of rows, and a block into tiles of one SIMD vector's worth of rows.
//! A tensor is stored as `[tile][element]` vectors, so every operation, however narrow, runs
//! across rows at full width, and no row's result depends on its place in the batch.
//!
//! Blocks add their sums into a few lanes, which are then added in order. Blocks and lanes follow
//! from the shapes alone, so the thread count never changes a result.

mod block;
mod kernels;
mod level;
mod memory;
mod plan;
mod pool;
mod run;
#[cfg(test)]
mod tests;

use std::sync::Mutex;

use pulp::{Simd, WithSimd};

pub use level::SimdLevel;

use crate::{Blueprint, Column, Executor, Optimizer, Program, Rows, Values, Variable};
use kernels::adam::AdamStep;
use memory::{Buffer, Layout, Table};
use plan::Plan;
use pool::Pool;

/// Runs programs on this machine's vector units and cores.
pub struct Cpu {
    level: SimdLevel,
    layout: Layout,
    plans: Vec<Plan>,
    /// The variables, followed by room for a program's intermediate shared values.
    shared: Buffer,
    tables: Vec<Table>,
    /// Partial sums, one buffer for each task of a pass.
    lanes: Vec<Mutex<Buffer>>,
    /// Room for one block, for each thread.
    arenas: Vec<Mutex<Buffer>>,
    pool: Pool,
}

impl Cpu {
    /// Plans the blueprint's programs and allocates its memory, using the widest vectors here.
    pub fn new(blueprint: &Blueprint, threads: usize) -> Self {
        Self::with_level(blueprint, threads, SimdLevel::best())
    }

    /// Like [`Cpu::new`], on a chosen instruction set.
    pub fn with_level(blueprint: &Blueprint, threads: usize, level: SimdLevel) -> Self {
        let layout = Layout::new(blueprint);
        let plans = Plan::all(blueprint, &layout);
        let needs = plan::Needs::of(&plans, &layout, threads);
        let buffers = |count, len| (0..count).map(|_| Mutex::new(Buffer::zeros(len))).collect();

        Self {
            level,
            layout,
            plans,
            shared: Buffer::zeros(needs.shared),
            tables: blueprint.columns.iter().map(Table::zeros).collect(),
            lanes: buffers(needs.tasks, needs.lane),
            arenas: buffers(needs.threads, needs.arena),
            pool: Pool::new(needs.threads),
        }
    }

    /// The memory that [`Cpu::new`] would allocate.
    pub fn planned_bytes(blueprint: &Blueprint, threads: usize) -> u128 {
        let layout = Layout::new(blueprint);
        let needs = plan::Needs::of(&Plan::all(blueprint, &layout), &layout, threads);
        let floats = needs.shared + needs.tasks * needs.lane + needs.threads * needs.arena;
        4 * floats as u128 + blueprint.columns.iter().map(Table::bytes).sum::<u128>()
    }
}

impl Executor for Cpu {
    fn read(&self, variable: Variable, values: &mut [f32]) {
        values.copy_from_slice(&self.shared[self.layout.range(variable)]);
    }

    fn write(&mut self, variable: Variable, values: &[f32]) {
        self.shared[self.layout.range(variable)].copy_from_slice(values);
    }

    fn read_rows(&self, column: Column, first_row: usize, values: &mut [f32]) {
        assert!(values.len().is_multiple_of(column.shape.size()), "read whole rows");
        self.tables[column.id].read(first_row * column.shape.size(), values);
    }

    fn write_rows(&mut self, column: Column, first_row: usize, values: Values<'_>) {
        self.tables[column.id].write(first_row, column.shape.size(), values);
    }

    fn run(&mut self, program: Program, rows: Rows<'_>) {
        let level = self.level;
        level.dispatch(run::Run { cpu: self, program, rows });
    }

    fn descend(&mut self, optimizer: Optimizer, learning_rate: f64) -> f32 {
        let level = self.level;
        level.dispatch(Descend { cpu: self, optimizer, learning_rate })
    }
}

struct Descend<'a> {
    cpu: &'a mut Cpu,
    optimizer: Optimizer,
    learning_rate: f64,
}

impl WithSimd for Descend<'_> {
    type Output = f32;

    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let Self { cpu, optimizer, learning_rate } = self;
        let Optimizer { rule, parameters, gradients, moments: [first, second], steps } = optimizer;

        let norm = kernels::adam::norm(simd, &cpu.shared[cpu.layout.group(gradients)]);
        if norm.is_finite() {
            let count = cpu.scalar(steps) + 1.0;
            cpu.write(steps, &[count]);

            let ranges =
                [parameters, gradients, first, second].map(|group| cpu.layout.group(group));
            let buffers = cpu.shared.get_disjoint_mut(ranges).expect("groups never overlap");
            AdamStep::new(rule, learning_rate, count, norm).apply(simd, buffers);
        }
        norm
    }
}
