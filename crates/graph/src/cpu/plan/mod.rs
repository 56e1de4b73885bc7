//! Turns a scheduled graph into instructions over fixed memory.

mod arena;
mod instruction;
mod partition;
mod placement;
mod program;
mod requirements;

pub use instruction::{Instruction, Place, Routine, Stage};
pub use partition::MAX_SHARDS;
pub use program::Plan;
pub use requirements::Requirements;
