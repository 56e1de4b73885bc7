//! A row of states with a pittance close by and a prize far off, which dithering rarely finds.

use rollick_state::Random;

use crate::{Canvas, Observation, Simulation, Space, Spaces, Transition};

const STATES: u8 = 20;
const START: u8 = 2;

/// Action 0 moves left and 1 right, from the second of 20 states. A step that stays at the left
/// end earns 0.001, and one that stays at the right end earns 1. State n is n ones, then zeros.
#[derive(Clone, Copy, Debug)]
pub struct Chain;

impl Simulation for Chain {
    /// The state, counting from 1.
    type State = u8;

    fn spaces(&self) -> Spaces {
        Spaces {
            observation: Space::floats(&[0.0; STATES as usize], &[1.0; STATES as usize]),
            action: Space::discrete(2),
        }
    }

    fn start(&self, _: &mut Random) -> u8 {
        START
    }

    fn step(&self, state: &mut u8, action: &[f32], _: &mut Random) -> Transition {
        let goes_right = action[0] == 1.0;
        let (next, reward) = match (*state, goes_right) {
            (..=1, false) => (1, 0.001),
            (STATES.., true) => (STATES, 1.0),
            (_, false) => (*state - 1, 0.0),
            (_, true) => (*state + 1, 0.0),
        };

        *state = next;
        Transition { reward, terminated: false }
    }

    fn observe(&self, &state: &u8, mut observation: Observation<'_>) {
        for (level, number) in (1..=STATES).zip(observation.floats(0)) {
            *number = f32::from(level <= state);
        }
    }

    fn draw(&self, &state: &u8) -> Option<Canvas> {
        let last = f64::from(STATES);
        let mut canvas = Canvas::new([(1.0 + last) / 2.0, 0.0], [last + 1.0, 4.0], 0.15);
        (2..STATES).for_each(|each| canvas.disc([each.into(), 0.0], 0.12, Canvas::SCENERY));
        canvas.block([1.0, 0.0], [0.3; 2], Canvas::GOAL);
        canvas.block([last, 0.0], [1.0; 2], Canvas::GOAL);
        canvas.disc([state.into(), 0.0], 0.38, Canvas::AGENT);
        Some(canvas)
    }
}
