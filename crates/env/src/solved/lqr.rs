//! The simplest linear-quadratic regulator: x′ = x + a, for a reward of −(x² + a²).

use rand::RngExt;
use rollick_state::Random;

use crate::{Canvas, Observation, Simulation, Space, Spaces, Transition};

/// Steer a point to the origin from between −1 and 1, with actions from −1 to 1.
///
/// At γ = 0.9 the best action is −0.588403 x, and the value is −1.588403 x².
#[derive(Clone, Copy, Debug)]
pub struct Lqr;

impl Simulation for Lqr {
    /// The position.
    type State = f64;

    fn spaces(&self) -> Spaces {
        Spaces {
            observation: Space::floats(&[f32::NEG_INFINITY], &[f32::INFINITY]),
            action: Space::floats(&[-1.0], &[1.0]),
        }
    }

    fn start(&self, random: &mut Random) -> f64 {
        random.random_range(-1.0..1.0)
    }

    fn step(&self, position: &mut f64, action: &[f32], _: &mut Random) -> Transition {
        let push = f64::from(action[0].clamp(-1.0, 1.0));
        let cost = position.powi(2) + push.powi(2);

        *position += push;
        Transition { reward: -cost, terminated: false }
    }

    fn observe(&self, &position: &f64, mut observation: Observation<'_>) {
        observation.floats(0)[0] = position as f32;
    }

    fn draw(&self, &position: &f64) -> Option<Canvas> {
        let mut canvas = Canvas::new([0.0; 2], [4.0, 0.8], 0.2);
        canvas.line(&[[-1.9, 0.0], [1.9, 0.0]], 0.02, Canvas::SCENERY);
        canvas.line(&[[0.0, -0.2], [0.0, 0.2]], 0.04, Canvas::GOAL);
        canvas.disc([position, 0.0], 0.08, Canvas::AGENT);
        Some(canvas)
    }
}
