//! The rules of one copy of an environment that is written in Rust.

use bytemuck::Pod;
use rollick_state::Random;

use crate::{Canvas, Observation, Spaces};

/// The rules of an environment. `self` holds its settings, and all that changes is in `State`.
pub trait Simulation: Send + Sync {
    /// One copy's situation. Being plain data, it is saved and restored with no further code.
    /// Numbers and arrays of them will do, and so will a struct that derives `bytemuck::Pod`.
    type State: Pod + Send;

    /// The spaces of observations and actions.
    fn spaces(&self) -> Spaces;

    /// The start of an episode.
    fn start(&self, random: &mut Random) -> Self::State;

    /// Applies an action, given in the environment's own units. If it is `#[inline(always)]` and has
    /// no branch or call, several copies may step at once in the processor's vectors.
    fn step(&self, state: &mut Self::State, action: &[f32], random: &mut Random) -> Transition;

    /// Writes what the agent sees, and through [`Observation::mask`] any actions that it may not take.
    fn observe(&self, state: &Self::State, observation: Observation<'_>);

    /// Gives any named numbers that describe a finished episode, such as [`Report::SUCCESS`](crate::Report::SUCCESS).
    /// Their means are logged.
    fn report(&self, _state: &Self::State, _report: &mut dyn FnMut(&str, f64)) {}

    /// A picture for people to watch, if the simulation has one.
    fn draw(&self, _state: &Self::State) -> Option<Canvas> {
        None
    }
}

/// The result of one action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// What the action earned.
    pub reward: f64,
    /// Whether the episode is over by its own rules, as opposed to a time limit.
    pub terminated: bool,
}
