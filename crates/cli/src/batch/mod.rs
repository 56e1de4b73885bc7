//! Many runs side by side. Each is a job in a process of its own, here or on a cluster, so that a
//! crash ends only that run, and Python environments do not share an interpreter.

mod board;
mod crew;
mod inputs;
pub mod job;
mod lock;
mod train;

pub use board::Board;
pub use crew::Crew;
pub use lock::lock;
pub use train::train;
