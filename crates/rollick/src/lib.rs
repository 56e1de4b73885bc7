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
//! | To | See |
//! |---|---|
//! | choose settings | [`Settings`], [`Recipe`] |
//! | train, save and resume | [`Agent`] |
//! | act, evaluate and export | [`Policy`] |
//! | write an environment | [`Simulated`] |
//! | write an exploration bonus | [`bonus`] |
//! | write an algorithm | [`algorithm`] |
//! | write a regulariser | [`regularizer`] |
//!
//! What these pages show is kept in later releases. Hidden items serve Rollick's own command line
//! and Python package, and may change; so may the `rollick-…` crates.

pub mod algorithm;
pub mod bonus;
pub mod config;
mod context;
#[doc(hidden)]
pub mod destination;
mod error;
mod experience;
mod export;
mod imitation;
mod learning;
mod log;
mod machine;
pub mod network;
mod policy;
mod recipe;
pub mod regularizer;
mod run;
mod settings;
mod train;

/// Spaces, observations, and the traits for writing an environment.
pub mod env {
    #[doc(hidden)]
    pub use rollick_env::{
        Arrays, Code, Compiled, Dynamics, Functions, Generator, Layout, Native, is_library,
    };
    pub use rollick_env::{
        Batch, Canvas, Colour, Copies, DType, EnvError, Frame, GoalOutcomes, Kind, Leaf,
        Observation, Outcome, Point, Report, Restored, Simulation, Space, Spaces, Step, Transition,
        Values, VectorEnv, View,
    };
}

/// Tensors, which record a computation at set-up, and what is declared beside them.
pub mod graph {
    pub use rollick_graph::{
        Adam, Argument, Blueprint, Column, Cpu, Element, Executor, Function, GraphError, Group,
        Outputs, Program, RmsProp, Rows, Rule, Shape, Signature, Tensor, Values, Variable,
        gradients,
    };
}

/// The version of `rand` whose traits [`Random`] implements.
pub use rand;
pub use rollick_state::{Number, Random, State, StateError, stream};

pub use config::Config;
pub use context::Context;
pub use error::{Error, Result};
pub use log::Metrics;
pub use policy::{Choice, Memory, Policy, Saved};
pub use recipe::Recipe;
pub use run::{Agent, Environments, Evaluation, Finish, NativeEnvironments, Purpose, Simulated};
pub use settings::Settings;

#[doc(hidden)]
pub use experience::{Minibatch, Replay, ReplayShape};
#[doc(hidden)]
pub use run::{Design, Novelty, Regressor, RegressorConfig, Tracker};
#[doc(hidden)]
pub use train::UpdateStage;
