//! Demonstrations: their files, and their split for training.

mod csv;
mod dataset;
mod demonstrations;
pub mod npz;
mod table;

pub use dataset::{Chunk, Dataset, Split};
pub use demonstrations::Demonstrations;
pub use npz::Writer;
pub use table::Field;

/// The most bytes that a file, or one array once it is unpacked, may have.
const MAX_BYTES: u64 = 8 << 30;
