//! The plans, memory and threads that the CPU executor owns.

use std::sync::Mutex;

use rollick_pool::Pool;

use super::SimdLevel;
use super::kernels::Kept;
use super::memory::{Buffer, MAX_LANES, Table};
use super::packed::PackedWeights;
use super::plan::{Kernel, Packing, Plan, Plans, Requirements};
use crate::Blueprint;
use crate::layout::Layout;
use crate::optimizer::OptimizerEntry;
use crate::profiler::Profiler;

/// Runs programs on this machine's vector units and cores.
pub struct Cpu {
    pub(super) level: SimdLevel,
    pub(super) layout: Layout,
    pub(super) plans: Vec<Plan>,
    pub(super) optimizers: Vec<OptimizerEntry>,
    /// The variables, followed by room for a program's intermediate shared values.
    pub(super) shared: Buffer,
    pub(super) packed: PackedWeights,
    pub(super) tables: Vec<Table>,
    /// The columns that follow the blueprint's.
    pub(super) kept: Vec<Kept>,
    /// One buffer for each task of a pass.
    pub(super) partial_sums: Vec<Mutex<Buffer>>,
    /// Room for one block, for each thread.
    pub(super) arenas: Vec<Mutex<Buffer>>,
    pub(super) pool: Pool,
    pub(super) profiler: Profiler,
}

impl Cpu {
    /// Plans the blueprint's programs and allocates its memory, using the widest vectors here.
    pub fn new(blueprint: &Blueprint, threads: usize) -> Self {
        Self::with_level(blueprint, threads, SimdLevel::best())
    }

    /// Like [`Cpu::new`], on a chosen instruction set.
    pub fn with_level(blueprint: &Blueprint, threads: usize, level: SimdLevel) -> Self {
        let layout = Layout::new(blueprint, MAX_LANES);
        let Plans { plans, packings, columns } = Plans::new(blueprint, &layout, level);
        let required = Requirements::of(blueprint, &plans, &layout, threads);
        let (declared, kept) = columns.split_at(blueprint.columns.len());
        let buffer = |len| Mutex::new(Buffer::zeros(len));

        Self {
            level,
            layout,
            plans,
            optimizers: blueprint.optimizers.clone(),
            shared: Buffer::zeros(required.shared),
            packed: PackedWeights::new(packings),
            tables: declared.iter().map(Table::zeros).collect(),
            kept: kept.iter().map(|column| Kept::zeros(column, level.lanes())).collect(),
            partial_sums: required.partial_sums.into_iter().map(buffer).collect(),
            arenas: (0..required.threads).map(|_| buffer(required.arena)).collect(),
            pool: Pool::new(required.threads),
            profiler: Profiler::default(),
        }
    }

    /// Whether any product runs in bfloat16.
    pub fn uses_bfloat16(&self) -> bool {
        let mut kernels = self.plans.iter().flat_map(|plan| &plan.kernels);
        kernels.any(|kernel| matches!(kernel, Kernel::Paired(_) | Kernel::PairedTiles))
    }

    /// The memory that [`Cpu::new`] would allocate.
    pub fn planned_bytes(blueprint: &Blueprint, threads: usize) -> u128 {
        let layout = Layout::new(blueprint, MAX_LANES);
        let Plans { plans, packings, columns } = Plans::new(blueprint, &layout, SimdLevel::best());
        let floats = Requirements::of(blueprint, &plans, &layout, threads).floats();
        let packed = packings.iter().map(Packing::len).sum::<usize>() as u128;
        4 * (floats + packed) + columns.iter().map(Table::bytes).sum::<u128>()
    }
}
