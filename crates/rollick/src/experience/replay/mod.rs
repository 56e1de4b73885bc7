//! Off-policy experience in host memory.
//!
//! Each copy of the environment has a ring of slots. A slot holds one unstacked frame and the
//! transition that starts there, so an observation is stored once. An episode's last observation
//! takes a slot with no transition, and so does the newest one.
//!
//! What is sampled is a sequence of transitions, which without memory is a single one.

mod buffer;
mod gather;
mod goals;
mod minibatch;
mod priorities;
mod ring;
mod sample;
mod saving;
mod shape;
mod slot;
mod start_states;
mod stretch;
#[cfg(test)]
mod tests;
mod unroll;

pub use buffer::Replay;
pub use goals::{GoalSelection, Relabelling};
pub use minibatch::Minibatch;
pub use saving::REPLAY;
pub use shape::ReplayShape;
pub use stretch::Stretch;
pub use unroll::Unrolled;
