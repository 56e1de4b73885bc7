//! Learning from demonstrations: recording them, reading them, and cloning them.

mod batch;
mod bc;
mod cloner;
mod csv;
mod dataset;
mod demonstrations;
pub mod npz;
mod table;

pub use bc::Bc;
pub use dataset::Dataset;
pub use npz::Writer;
pub use table::Field;

/// The most bytes that a file, or one array once it is unpacked, may have.
const MAX_BYTES: u64 = 8 << 30;
