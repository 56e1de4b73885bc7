//! The GPU executor.
//!
//! A program is lowered to arrays, each a matrix product or a formula for one element. Formulas
//! are fused into their readers, and all becomes WGSL. No thread adds to what another writes, and
//! shapes alone choose each kernel, so a device repeats its results exactly.

mod adapter;
mod block;
mod buffers;
mod device;
mod executor;
mod lowering;
mod memory;
mod plan;
mod product;
mod shader;
mod work;

pub use adapter::Adapter;
pub use executor::Gpu;
