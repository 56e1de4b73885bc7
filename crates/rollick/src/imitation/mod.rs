//! Learning from demonstrations: recording them, reading them, and cloning them.

mod batch;
mod bc;
mod cloner;
mod csv;
mod dataset;
mod demonstrations;
mod npz;
mod record;
mod table;

pub use bc::Bc;
pub use dataset::Dataset;

/// The most bytes that a file, or one array once it is unpacked, may have.
const MAX_BYTES: u64 = 8 << 30;
