//! Turns a graph into [`Work`](super::work::Work) for blocks of one size.

mod context;
mod descent;
mod elements;
mod image;
mod program;
mod recurrence;

pub use descent::{blend, descent};
pub use program::program;
