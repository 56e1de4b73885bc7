//! Spaces, vector environments and native tasks.
//!
//! Training talks to a [`VectorEnv`]. The easy way to write one in Rust is a [`Simulation`] of a
//! single copy, which [`Copies`] runs many times over with a time limit. Code in other languages
//! is [`Compiled`].

mod batch;
pub mod classic;
mod compiled;
mod copies;
mod delayed;
mod dynamics;
mod flat;
mod frame_stack;
pub mod games;
mod joined;
mod picture;
mod registry;
mod simulation;
pub mod solved;
mod space;
mod symmetry;
mod unmasked;
mod vector;

pub use batch::{Batch, Observation, Values, View};
pub use compiled::{Code, Compiled, Functions, Generator, Layout, is_library};
pub use copies::Copies;
pub use delayed::DelayedReward;
pub use dynamics::{Arrays, Dynamics};
pub use frame_stack::FrameStack;
pub use joined::Joined;
pub use picture::{Canvas, Colour, Frame, Point};
pub use registry::{Native, NativeSetting};
pub use simulation::{Simulation, Transition};
pub use space::{DType, Kind, Leaf, Space, Spaces};
pub use symmetry::Symmetry;
pub use unmasked::Unmasked;
pub use vector::{EnvError, GoalOutcomes, Outcome, Report, Restored, Step, VectorEnv};
