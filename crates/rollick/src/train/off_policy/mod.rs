//! The off-policy loop: act with noise, keep what happened, and learn from samples of it.

mod acting;
mod add_on;
mod add_ons;
mod advice;
mod batch;
mod bootstrap;
mod episodes;
mod exploration;
mod fields;
mod hindsight;
mod input_columns;
mod learner;
mod progress;
mod rewards;
mod step;
mod update;

pub use add_ons::AddOnConfig;
pub use advice::{AdviceConfig, AskRule};
pub use hindsight::HerConfig;
pub use learner::OffPolicy;
