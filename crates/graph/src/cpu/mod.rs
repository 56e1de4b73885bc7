//! The CPU executor.
//!
//! A batch is cut into blocks of rows, and a block into tiles of one SIMD vector's worth of rows.
//! A tensor is stored as `[tile][element]` vectors, so every operation, however narrow, runs
//! across rows at full width, and no row's result depends on its place in the batch.
//! In a sequence program a tile holds one step of several sequences, and tiles lie `[step][tile]`.
//!
//! Blocks add their sums into a few lanes, which are then added in order. Blocks and lanes follow
//! from the shapes alone, so the thread count never changes a result.

mod batch;
mod blend;
mod block;
mod descend;
mod kernels;
mod level;
mod memory;
mod plan;
mod pool;
mod run;

use std::sync::Mutex;
use std::time::Duration;

pub use level::SimdLevel;

use crate::clock::Clock;
use crate::layout::Layout;
use crate::optimizer::OptimizerEntry;
use crate::{Blueprint, Column, Executor, Group, Norm, Optimizer, Program, Rows, Values, Variable};
use memory::{Buffer, MAX_LANES, Table};
use plan::{Needs, Plan};
use pool::Pool;

/// Runs programs on this machine's vector units and cores.
pub struct Cpu {
    level: SimdLevel,
    layout: Layout,
    plans: Vec<Plan>,
    optimizers: Vec<OptimizerEntry>,
    /// The variables, followed by room for a program's intermediate shared values.
    shared: Buffer,
    tables: Vec<Table>,
    /// Partial sums, one buffer for each task of a pass.
    lanes: Vec<Mutex<Buffer>>,
    /// Room for one block, for each thread.
    arenas: Vec<Mutex<Buffer>>,
    pool: Pool,
    clock: Clock,
}

impl Cpu {
    /// Plans the blueprint's programs and allocates its memory, using the widest vectors here.
    pub fn new(blueprint: &Blueprint, threads: usize) -> Self {
        Self::with_level(blueprint, threads, SimdLevel::best())
    }

    /// Like [`Cpu::new`], on a chosen instruction set.
    pub fn with_level(blueprint: &Blueprint, threads: usize, level: SimdLevel) -> Self {
        let layout = Layout::new(blueprint, MAX_LANES);
        let plans = Plan::all(blueprint, &layout, level);
        let needs = Needs::of(blueprint, &plans, &layout, threads);
        let buffer = |len| Mutex::new(Buffer::zeros(len));

        Self {
            level,
            layout,
            plans,
            optimizers: blueprint.optimizers.clone(),
            shared: Buffer::zeros(needs.shared),
            tables: blueprint.columns.iter().map(Table::zeros).collect(),
            lanes: needs.lanes.into_iter().map(buffer).collect(),
            arenas: (0..needs.threads).map(|_| buffer(needs.arena)).collect(),
            pool: Pool::new(needs.threads),
            clock: Clock::default(),
        }
    }

    /// The memory that [`Cpu::new`] would allocate.
    pub fn planned_bytes(blueprint: &Blueprint, threads: usize) -> u128 {
        let layout = Layout::new(blueprint, MAX_LANES);
        let plans = Plan::all(blueprint, &layout, SimdLevel::best());
        let floats = Needs::of(blueprint, &plans, &layout, threads).floats();
        4 * floats + blueprint.columns.iter().map(Table::bytes).sum::<u128>()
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

    fn descend(&mut self, optimizer: Optimizer, learning_rate: f64) -> Norm {
        let level = self.level;
        Norm::known(level.dispatch(descend::Descend { cpu: self, optimizer, learning_rate }))
    }

    fn blend(&mut self, target: Group, source: Group, rate: f32) {
        let level = self.level;
        level.dispatch(blend::Blend { cpu: self, target, source, rate });
    }

    fn time_operations(&mut self, on: bool) {
        self.clock.switch(on);
    }

    fn operation_times(&self) -> Vec<(&'static str, Duration)> {
        self.clock.totals()
    }
}
