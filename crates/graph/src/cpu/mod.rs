//! The CPU executor.
//!
//! A batch is cut into blocks of rows, and a block into tiles of one SIMD vector's worth of rows.
//! A tensor is stored as `[tile][element]` vectors, so every operation, however narrow, runs
//! across rows at full width, and no row's result depends on its place in the batch.
//! In a sequence program a tile holds one step of several sequences, and tiles lie `[step][tile]`.
//!
//! Blocks are grouped into a few shards, whose partial sums are then added in order. Blocks and
//! shards follow from the shapes alone, so the thread count never changes a result.

mod batch;
mod blend;
mod block;
mod chain;
mod descend;
mod executor;
mod kernels;
mod level;
mod memory;
mod operands;
mod packed;
mod plan;
mod products;
mod row;
mod run;
mod state;

pub use level::SimdLevel;
pub use state::Cpu;
