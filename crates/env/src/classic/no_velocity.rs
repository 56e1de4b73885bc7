//! Control tasks that need memory, because their velocities are hidden.

use rollick_state::Random;

use super::{CartPole, Pendulum};
use crate::{Canvas, Observation, Simulation, Spaces, Transition};

/// A task with the same rules and spaces, whose velocities always read zero.
#[derive(Clone, Copy, Debug)]
pub struct NoVelocity<S> {
    task: S,
    /// Where the velocities lie in an observation.
    velocities: &'static [usize],
}

impl NoVelocity<CartPole> {
    /// Hides the cart's velocity and the pole's spin.
    pub const CART_POLE: Self = Self { task: CartPole, velocities: &[1, 3] };
}

impl NoVelocity<Pendulum> {
    /// Hides the spin.
    pub const PENDULUM: Self = Self { task: Pendulum, velocities: &[2] };
}

impl<S: Simulation> Simulation for NoVelocity<S> {
    type State = S::State;

    fn spaces(&self) -> Spaces {
        self.task.spaces()
    }

    fn start(&self, random: &mut Random) -> S::State {
        self.task.start(random)
    }

    #[inline(always)]
    fn step(&self, state: &mut S::State, action: &[f32], random: &mut Random) -> Transition {
        self.task.step(state, action, random)
    }

    fn observe(&self, state: &S::State, mut observation: Observation<'_>) {
        self.task.observe(state, observation.reborrow());
        let numbers = observation.floats(0);
        self.velocities.iter().for_each(|&index| numbers[index] = 0.0);
    }

    fn draw(&self, state: &S::State) -> Option<Canvas> {
        self.task.draw(state)
    }
}
