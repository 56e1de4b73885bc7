//! Losses that users write in PyTorch, as terms of any loop's loss.

mod list;
mod observations;
pub mod stochastic;

pub use list::{Term, Terms};
pub use observations::Observations;
