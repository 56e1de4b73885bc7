//! Turns a scheduled graph into instructions over fixed memory.

mod arena;
mod division;
mod instruction;
mod needs;
mod placement;
mod program;

pub use division::MAX_LANES_IN_BRANCH;
pub use instruction::{Instruction, Place, Routine, Stage};
pub use needs::Needs;
pub use program::Plan;
