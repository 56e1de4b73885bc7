//! A car in a valley, which must rock back and forth to climb out (Moore 1990).

use rand::RngExt;
use rollick_state::Random;

use super::angles::cos;
use crate::{Canvas, Observation, Simulation, Space, Spaces, Transition};

const LEFT_WALL: f64 = -1.2;
const RIGHT_END: f64 = 0.6;
const FLAG: f64 = 0.5;
const CONTINUOUS_FLAG: f64 = 0.45;
const MAX_SPEED: f64 = 0.07;
const GRAVITY: f64 = 0.0025;

/// The position and the velocity.
type Car = [f64; 2];

/// Push left (0), coast (1) or push right (2). Each step costs 1.
#[derive(Clone, Copy, Debug)]
pub struct MountainCar;

/// Set the throttle from −1 to 1. The flag earns 100, and the throttle costs a tenth of its square.
#[derive(Clone, Copy, Debug)]
pub struct MountainCarContinuous;

impl Simulation for MountainCar {
    type State = Car;

    fn spaces(&self) -> Spaces {
        Spaces { observation: observation_space(), action: Space::discrete(3) }
    }

    fn start(&self, random: &mut Random) -> Car {
        at_rest(random)
    }

    #[inline(always)]
    fn step(&self, car: &mut Car, action: &[f32], _: &mut Random) -> Transition {
        drive(car, 0.001 * (f64::from(action[0]) - 1.0));
        Transition { reward: -1.0, terminated: has_passed(car, FLAG) }
    }

    fn observe(&self, car: &Car, mut observation: Observation<'_>) {
        observation.floats(0).copy_from_slice(&car.map(|x| x as f32));
    }

    fn draw(&self, car: &Car) -> Option<Canvas> {
        Some(valley(car, FLAG))
    }
}

impl Simulation for MountainCarContinuous {
    type State = Car;

    fn spaces(&self) -> Spaces {
        Spaces { observation: observation_space(), action: Space::floats(&[-1.0], &[1.0]) }
    }

    fn start(&self, random: &mut Random) -> Car {
        at_rest(random)
    }

    #[inline(always)]
    fn step(&self, car: &mut Car, action: &[f32], _: &mut Random) -> Transition {
        let throttle = f64::from(action[0]);
        drive(car, 0.0015 * throttle.clamp(-1.0, 1.0));
        let terminated = has_passed(car, CONTINUOUS_FLAG);

        // Gymnasium keeps this variant's state in single precision.
        *car = car.map(|x| f64::from(x as f32));
        Transition { reward: 100.0 * f64::from(terminated) - 0.1 * throttle * throttle, terminated }
    }

    fn observe(&self, car: &Car, observation: Observation<'_>) {
        MountainCar.observe(car, observation);
    }

    fn draw(&self, car: &Car) -> Option<Canvas> {
        Some(valley(car, CONTINUOUS_FLAG))
    }
}

fn observation_space() -> Space {
    Space::floats(&[LEFT_WALL as f32, -MAX_SPEED as f32], &[RIGHT_END as f32, MAX_SPEED as f32])
}

fn at_rest(random: &mut Random) -> Car {
    [random.random_range(-0.6..-0.4), 0.0]
}

#[inline(always)]
fn drive([position, velocity]: &mut Car, force: f64) {
    *velocity = (*velocity + force - GRAVITY * cos(3.0 * *position)).clamp(-MAX_SPEED, MAX_SPEED);
    *position = (*position + *velocity).clamp(LEFT_WALL, RIGHT_END);
    if *position == LEFT_WALL {
        *velocity = velocity.max(0.0);
    }
}

fn has_passed(&[position, velocity]: &Car, flag: f64) -> bool {
    position >= flag && velocity >= 0.0
}

fn valley(&[position, _]: &Car, flag: f64) -> Canvas {
    let above = |x: f64, height: f64| [x, 0.3 * (3.0 * x).sin() + height];
    let along = |percent| LEFT_WALL + (RIGHT_END - LEFT_WALL) * f64::from(percent) / 100.0;
    let road: Vec<_> = (0..=100).map(|percent| above(along(percent), 0.0)).collect();

    let mut canvas = Canvas::new([along(50), 0.05], [2.0, 1.0], 0.03);
    canvas.line(&road, 0.02, Canvas::SCENERY);
    canvas.line(&[above(flag, 0.0), above(flag, 0.18)], 0.02, Canvas::GOAL);
    canvas.disc(above(position, 0.06), 0.05, Canvas::AGENT);
    canvas
}
