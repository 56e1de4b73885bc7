//! A rod of unit mass and length, with a motor too weak to lift it directly.

use std::f64::consts::PI;

use rand::RngExt;
use rollick_state::Random;

use super::angles::{sin, sin_cos, wrap};
use crate::{Canvas, Observation, Simulation, Space, Spaces, Transition};

const GRAVITY: f64 = 10.0;
const TIME_STEP: f64 = 0.05;
const MAX_SPIN: f32 = 8.0;
const MAX_TORQUE: f32 = 2.0;

/// Apply a torque. The cost grows with the angle from upright, the spin and the torque.
#[derive(Clone, Copy, Debug)]
pub struct Pendulum;

impl Simulation for Pendulum {
    /// The angle from upright, and the spin.
    type State = [f64; 2];

    fn spaces(&self) -> Spaces {
        Spaces {
            observation: Space::floats(&[-1.0, -1.0, -MAX_SPIN], &[1.0, 1.0, MAX_SPIN]),
            action: Space::floats(&[-MAX_TORQUE], &[MAX_TORQUE]),
        }
    }

    fn start(&self, random: &mut Random) -> [f64; 2] {
        [random.random_range(-PI..PI), random.random_range(-1.0..1.0)]
    }

    #[inline(always)]
    fn step(&self, [angle, spin]: &mut [f64; 2], action: &[f32], _: &mut Random) -> Transition {
        let torque = f64::from(action[0].clamp(-MAX_TORQUE, MAX_TORQUE));
        let cost = wrap(*angle).powi(2) + 0.1 * spin.powi(2) + 0.001 * torque.powi(2);

        *spin += TIME_STEP * (1.5 * GRAVITY * sin(*angle) + 3.0 * torque);
        *spin = spin.clamp((-MAX_SPIN).into(), MAX_SPIN.into());
        *angle += TIME_STEP * *spin;
        Transition { reward: -cost, terminated: false }
    }

    fn observe(&self, &[angle, spin]: &[f64; 2], mut observation: Observation<'_>) {
        let (sin, cos) = sin_cos(angle);
        observation.floats(0).copy_from_slice(&[cos, sin, spin].map(|x| x as f32));
    }

    fn draw(&self, &[angle, _]: &[f64; 2]) -> Option<Canvas> {
        let mut canvas = Canvas::new([0.0; 2], [2.5; 2], TIME_STEP);
        canvas.disc([0.0, 1.0], 0.14, Canvas::GOAL);
        canvas.line(&[[0.0; 2], [-angle.sin(), angle.cos()]], 0.16, Canvas::AGENT);
        canvas.disc([0.0; 2], 0.05, Canvas::SCENERY);
        Some(canvas)
    }
}
