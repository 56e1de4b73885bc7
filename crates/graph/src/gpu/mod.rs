//! The GPU executor.
//!
//! A program is lowered to arrays, each a matrix product or a formula for one element. Products
//! are CubeCL's. Formulas are fused into their readers and become WGSL. No thread adds to what
//! another writes, and shapes alone choose each kernel, so a device repeats its results exactly.

mod adapter;
mod block;
mod device;
mod executor;
mod lowering;
mod memory;
mod plan;
mod shader;
mod work;

pub use adapter::Adapter;
pub use executor::Gpu;
