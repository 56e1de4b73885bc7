//! The loop of behaviour cloning: an update is one pass over the demonstrations.

mod batch;
mod learner;

pub use learner::Cloning;
