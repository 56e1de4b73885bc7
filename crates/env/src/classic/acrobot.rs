//! Two hanging links with a motor at the elbow only (Sutton 1996).
//!
//! Each link has unit length, mass and moment of inertia, with its centre of mass at the middle.

use std::array;
use std::f64::consts::PI;

use rand::RngExt;
use rollick_state::Random;

use super::angles::{cos, sin, sin_cos, wrap};
use crate::{Canvas, Observation, Simulation, Space, Spaces, Transition};

const GRAVITY: f64 = 9.8;
const TIME_STEP: f64 = 0.2;
const MAX_SPINS: [f64; 2] = [4.0 * PI, 9.0 * PI];

/// The shoulder's angle from straight down, the elbow's angle from straight, and their spins.
type Joints = [f64; 4];

/// Apply a torque of −1 (0), 0 (1) or 1 (2). Each step costs 1, until the tip is a link's length
/// above the shoulder.
#[derive(Clone, Copy, Debug)]
pub struct Acrobot;

impl Simulation for Acrobot {
    type State = Joints;

    fn spaces(&self) -> Spaces {
        let high = [1.0, 1.0, 1.0, 1.0, MAX_SPINS[0] as f32, MAX_SPINS[1] as f32];
        Spaces { observation: Space::floats(&high.map(|x| -x), &high), action: Space::discrete(3) }
    }

    fn start(&self, random: &mut Random) -> Joints {
        [(); 4].map(|()| random.random_range(-0.1f32..0.1).into())
    }

    #[inline(always)]
    fn step(&self, joints: &mut Joints, action: &[f32], _: &mut Random) -> Transition {
        let [shoulder, elbow, shoulder_spin, elbow_spin] =
            runge_kutta(*joints, f64::from(action[0]) - 1.0);
        let cap = |spin: f64, joint: usize| spin.clamp(-MAX_SPINS[joint], MAX_SPINS[joint]);
        *joints = [wrap(shoulder), wrap(elbow), cap(shoulder_spin, 0), cap(elbow_spin, 1)];

        let terminated = -cos(shoulder) - cos(shoulder + elbow) > 1.0;
        Transition { reward: if terminated { 0.0 } else { -1.0 }, terminated }
    }

    fn observe(
        &self,
        &[shoulder, elbow, shoulder_spin, elbow_spin]: &Joints,
        mut observation: Observation<'_>,
    ) {
        let seen =
            [cos(shoulder), sin(shoulder), cos(elbow), sin(elbow), shoulder_spin, elbow_spin];
        observation.floats(0).copy_from_slice(&seen.map(|x| x as f32));
    }

    fn draw(&self, &[shoulder, elbow, ..]: &Joints) -> Option<Canvas> {
        let mut canvas = Canvas::new([0.0; 2], [4.4; 2], TIME_STEP / 3.0);
        let middle = [shoulder.sin(), -shoulder.cos()];
        let tip = [middle[0] + (shoulder + elbow).sin(), middle[1] - (shoulder + elbow).cos()];

        canvas.line(&[[-2.1, 1.0], [2.1, 1.0]], 0.04, Canvas::GOAL);
        canvas.line(&[[0.0; 2], middle], 0.18, Canvas::OBJECT);
        canvas.line(&[middle, tip], 0.18, Canvas::AGENT);
        canvas.disc([0.0; 2], 0.06, Canvas::SCENERY);
        Some(canvas)
    }
}

/// One fourth-order step.
#[inline(always)]
fn runge_kutta(joints: Joints, torque: f64) -> Joints {
    let after = |time: f64, rates: Joints| array::from_fn(|i| joints[i] + time * rates[i]);
    let first = rates(joints, torque);
    let second = rates(after(TIME_STEP / 2.0, first), torque);
    let third = rates(after(TIME_STEP / 2.0, second), torque);
    let fourth = rates(after(TIME_STEP, third), torque);
    after(TIME_STEP / 6.0, array::from_fn(|i| first[i] + 2.0 * (second[i] + third[i]) + fourth[i]))
}

/// Solves the equations of motion, `mass matrix × accelerations = forces`.
#[inline(always)]
fn rates([shoulder, elbow, shoulder_spin, elbow_spin]: Joints, torque: f64) -> Joints {
    let lower_weight = 0.5 * GRAVITY * sin(shoulder + elbow);
    let upper_weight = 1.5 * GRAVITY * sin(shoulder);

    let (sin, cos) = sin_cos(elbow);
    let (at_shoulder, coupling, at_elbow) = (3.5 + cos, 1.25 + 0.5 * cos, 1.25);
    let shoulder_force =
        sin * elbow_spin * (0.5 * elbow_spin + shoulder_spin) - upper_weight - lower_weight;
    let elbow_force = torque - 0.5 * sin * shoulder_spin * shoulder_spin - lower_weight;

    let determinant = at_shoulder * at_elbow - coupling * coupling;
    [
        shoulder_spin,
        elbow_spin,
        (at_elbow * shoulder_force - coupling * elbow_force) / determinant,
        (at_shoulder * elbow_force - coupling * shoulder_force) / determinant,
    ]
}
