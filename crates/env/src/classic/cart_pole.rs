//! A pole hinged on a cart (Barto, Sutton and Anderson 1983).

use rand::RngExt;
use rollick_state::Random;

use super::angles::sin_cos;
use crate::{Canvas, Observation, Simulation, Space, Spaces, Transition};

const GRAVITY: f64 = 9.8;
const POLE_MASS: f64 = 0.1;
const TOTAL_MASS: f64 = 1.0 + POLE_MASS;
const HALF_LENGTH: f64 = 0.5;
const FORCE: f64 = 10.0;
const TIME_STEP: f64 = 0.02;
const MAX_POSITION: f64 = 2.4;
const MAX_ANGLE: f64 = 12f64.to_radians();

/// Push left (0) or right (1). Each step earns 1, until the pole falls or the cart leaves the track.
#[derive(Clone, Copy, Debug)]
pub struct CartPole;

impl Simulation for CartPole {
    /// The cart's position and velocity, then the pole's angle and spin.
    type State = [f64; 4];

    fn spaces(&self) -> Spaces {
        let high =
            [2.0 * MAX_POSITION, f64::INFINITY, 2.0 * MAX_ANGLE, f64::INFINITY].map(|x| x as f32);
        Spaces { observation: Space::floats(&high.map(|x| -x), &high), action: Space::discrete(2) }
    }

    fn start(&self, random: &mut Random) -> [f64; 4] {
        [(); 4].map(|()| random.random_range(-0.05..0.05))
    }

    #[inline(always)]
    fn step(&self, state: &mut [f64; 4], action: &[f32], _: &mut Random) -> Transition {
        let [_, velocity, angle, spin] = *state;
        let force = if action[0] == 1.0 { FORCE } else { -FORCE };
        let (sin, cos) = sin_cos(angle);

        let push = (force + POLE_MASS * HALF_LENGTH * spin * spin * sin) / TOTAL_MASS;
        let inertia = HALF_LENGTH * (4.0 / 3.0 - POLE_MASS * cos * cos / TOTAL_MASS);
        let spin_rate = (GRAVITY * sin - cos * push) / inertia;
        let acceleration = push - POLE_MASS * HALF_LENGTH * spin_rate * cos / TOTAL_MASS;

        for (value, rate) in state.iter_mut().zip([velocity, acceleration, spin, spin_rate]) {
            *value += TIME_STEP * rate;
        }
        Transition {
            reward: 1.0,
            terminated: (state[0].abs() > MAX_POSITION) | (state[2].abs() > MAX_ANGLE),
        }
    }

    fn observe(&self, state: &[f64; 4], mut observation: Observation<'_>) {
        observation.floats(0).copy_from_slice(&state.map(|x| x as f32));
    }

    fn draw(&self, &[position, _, angle, _]: &[f64; 4]) -> Option<Canvas> {
        let mut canvas = Canvas::new([0.0, 0.5], [2.0 * MAX_POSITION + 0.8, 2.4], TIME_STEP);
        let (hinge, length) = ([position, 0.1], 2.0 * HALF_LENGTH);
        let tip = [position + length * angle.sin(), hinge[1] + length * angle.cos()];

        canvas.line(&[[-MAX_POSITION, -0.18], [MAX_POSITION, -0.18]], 0.05, Canvas::SCENERY);
        canvas.block([position, 0.0], [0.6, 0.3], Canvas::AGENT);
        canvas.line(&[hinge, tip], 0.09, Canvas::OBJECT);
        Some(canvas)
    }
}
