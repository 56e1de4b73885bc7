//! Turns a scheduled graph into instructions over fixed memory.

mod arena;
mod fusion;
mod instruction;
mod keeping;
mod packing;
mod partition;
mod place;
mod placement;
mod program;
mod requirements;

pub use instruction::{Chain, Instruction, Routine, Stage, Step};
pub use packing::{Form, Kernel, Packing, has_few_rows};
pub use partition::MAX_SHARDS;
pub use place::Place;
pub use program::{Plan, Plans};
pub use requirements::Requirements;
