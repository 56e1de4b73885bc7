//! A run: planning it, driving its loop, and recording what it does.

mod agent;
mod changes;
mod checkpoint;
mod checkpoint_timer;
mod design;
mod driving;
mod environments;
mod evaluate;
mod evaluation;
mod evaluator;
mod folder;
mod hardware;
mod initial_weights;
mod json_log;
mod lock;
mod native;
mod record;
mod rerun;
mod saved;
mod scaling;
mod standalone;
mod tensorboard;
mod update;

pub use agent::{Agent, Finish};
pub use design::Design;
pub use environments::{Environments, Purpose, Tracker};
pub use evaluation::Evaluation;
pub use native::{NativeEnvironments, Simulated};
pub use standalone::{Novelty, Regressor, RegressorConfig};
