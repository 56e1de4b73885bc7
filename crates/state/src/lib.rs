//! Whatever affects a run's future sits in one tree of named arrays, a [`State`].
//!
//! Each part of a run describes itself as a small tree, and the file format is written once,
//! here, for the whole.

mod archive;
mod atomic;
mod bytes;
mod random;
mod tree;

pub use archive::{Archive, ArchiveError, FORMAT_VERSION};
pub use atomic::{remove_unfinished, write_atomically};
pub use random::{Random, derive_seed, stream};
pub use tree::{Number, State, StateError};
