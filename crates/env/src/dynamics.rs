//! What [`Copies`](crate::Copies) needs of an environment's rules, be they Rust or compiled code.

use std::slice;

use bytemuck::Pod;
use rollick_state::Random;

use crate::{EnvError, Frame, Observation, Outcome, Simulation, Spaces};

/// A [`Simulation`] whose state has a size that is known only at run time, and which may fail.
pub trait Dynamics: Send + Sync {
    /// What a state is made of.
    type Word: Pod + Send;

    /// The spaces of observations and actions.
    fn spaces(&self) -> Spaces;

    /// The length of a state.
    fn words(&self) -> usize;

    /// Writes the start of an episode, or says why it cannot.
    fn start(&self, state: &mut [Self::Word], random: &mut Random) -> Result<(), String>;

    /// Steps several copies. An error has the index of the one that failed.
    fn step(&self, arrays: Arrays<'_, Self::Word>) -> Result<(), (usize, String)>;

    /// As [`Simulation::observe`].
    fn observe(&self, state: &[Self::Word], observation: Observation<'_>);

    /// As [`Simulation::report`].
    fn report(&self, state: &[Self::Word], report: &mut dyn FnMut(&str, f64));

    /// As [`Simulation::draw`].
    fn draw(&self, state: &[Self::Word]) -> Result<Option<Frame>, EnvError>;

    /// The error for a failure, with the copy and the step as its `place`.
    fn error(&self, message: &str, place: &str) -> EnvError;
}

/// One step of some copies, with an entry or a row for each.
#[allow(missing_docs)]
pub struct Arrays<'a, Word> {
    pub states: &'a mut [Word],
    pub actions: &'a [f32],
    pub streams: &'a mut [Random],
    pub rewards: &'a mut [f64],
    pub outcomes: &'a mut [Outcome],
}

impl Outcome {
    #[inline(always)]
    pub(crate) fn terminated_if(terminated: bool) -> Self {
        if terminated { Self::Terminated } else { Self::Continued }
    }
}

impl<S: Simulation> Dynamics for S {
    type Word = S::State;

    fn spaces(&self) -> Spaces {
        Simulation::spaces(self)
    }

    fn words(&self) -> usize {
        1
    }

    fn start(&self, state: &mut [S::State], random: &mut Random) -> Result<(), String> {
        state[0] = Simulation::start(self, random);
        Ok(())
    }

    fn step(&self, arrays: Arrays<'_, S::State>) -> Result<(), (usize, String)> {
        // With the widest vectors, and a known width of action, the loop can run across copies.
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || match arrays.actions.len() / arrays.states.len() {
                1 => step_each(self, arrays.actions.iter().map(slice::from_ref), arrays),
                width => step_each(self, arrays.actions.chunks_exact(width), arrays),
            },
        );
        Ok(())
    }

    fn observe(&self, state: &[S::State], observation: Observation<'_>) {
        Simulation::observe(self, &state[0], observation);
    }

    fn report(&self, state: &[S::State], report: &mut dyn FnMut(&str, f64)) {
        Simulation::report(self, &state[0], report);
    }

    fn draw(&self, state: &[S::State]) -> Result<Option<Frame>, EnvError> {
        Ok(Simulation::draw(self, &state[0]).map(Frame::from))
    }

    fn error(&self, _: &str, _: &str) -> EnvError {
        unreachable!("a simulation cannot fail")
    }
}

#[inline(always)]
fn step_each<'a, S: Simulation>(
    simulation: &S,
    actions: impl Iterator<Item = &'a [f32]>,
    Arrays { states, streams, rewards, outcomes, .. }: Arrays<'_, S::State>,
) {
    let copies = states.iter_mut().zip(actions).zip(streams).zip(rewards).zip(outcomes);
    for ((((state, action), stream), reward), outcome) in copies {
        let transition = Simulation::step(simulation, state, action, stream);
        (*reward, *outcome) = (transition.reward, Outcome::terminated_if(transition.terminated));
    }
}
