//! Many runs side by side. Each is a job in a process of its own, here or on a cluster, so that a
//! crash ends only that run, and Python environments do not share an interpreter.

mod inputs;
pub mod job;
mod lock;
mod pool;
mod progress;
mod train;

pub use lock::lock;
pub use pool::WorkerPool;
pub use progress::BatchProgress;
pub use train::train;
