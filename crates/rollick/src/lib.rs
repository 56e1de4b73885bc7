//! Fast, repeatable deep reinforcement learning.
//!
//! ```
//! use rollick::{Agent, NativeEnvironments, Settings};
//!
//! let mut settings = Settings::default();
//! settings.assign("env.id = CartPole-v1")?;
//! settings.assign("steps = 4096")?;
//!
//! let mut agent = Agent::new(settings.resolve()?, &mut NativeEnvironments)?;
//! agent.train()?;
//! assert_eq!(agent.steps(), 4096);
//! # Ok::<(), rollick::Error>(())
//! ```
//!
//! A training step reads in the order of the modules: `experience` acts in the environments,
//! a [`bonus`] may add to the rewards, `on_policy` or `off_policy` turns that into a loss for a
//! `network`, which a `regularizer` may change, and `run` records the result.

pub mod bonus;
pub mod config;
mod error;
mod experience;
mod export;
mod imitation;
mod learning;
mod network;
mod off_policy;
mod on_policy;
mod policy;
mod recipe;
mod regularizer;
mod run;

pub use rollick_env as env;
pub use rollick_graph as graph;
pub use rollick_state::{Random, State, StateError, stream};

pub use config::{Config, Settings};
pub use error::{Error, Result};
pub use experience::{Environments, NativeEnvironments, Purpose, Simulated};
pub use imitation::record;
pub use policy::{Choice, Memory, Policy};
pub use recipe::Recipe;
pub use run::{Agent, Design, Evaluation, Evaluator, Finish, Metrics, Saved};

// For the benchmark and the allocation test.
#[doc(hidden)]
pub use experience::{Minibatch, Replay, ReplayShape, Stretch};
