//! Networks that a user fits to observations from anywhere, outside any run.

mod novelty;
mod regressor;
mod runner;

pub use novelty::Novelty;
pub use regressor::{Regressor, RegressorConfig};
