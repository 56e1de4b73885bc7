//! Four tasks that look alike: a point must go to a goal that it cannot see.

use rollick_state::Random;

use crate::{Canvas, Observation, Report, Simulation, Space, Spaces, Transition};

const GOALS: [[f32; 2]; 4] = [[3.0, 0.0], [0.0, 3.0], [-3.0, 0.0], [0.0, -3.0]];
const STRIDE: f32 = 0.1;
const NEAR: f64 = 0.5;

/// From the origin, move up to 0.1 along each axis. Each step costs the distance to the goal.
#[derive(Clone, Copy, Debug)]
pub struct Goals {
    /// Which goal: east (0), north, west or south (3).
    pub task: usize,
}

impl Goals {
    fn distance(self, [x, y]: [f32; 2]) -> f64 {
        let [goal_x, goal_y] = GOALS[self.task];
        (x - goal_x).hypot(y - goal_y).into()
    }
}

impl Simulation for Goals {
    type State = [f32; 2];

    fn spaces(&self) -> Spaces {
        Spaces {
            observation: Space::floats(&[f32::NEG_INFINITY; 2], &[f32::INFINITY; 2]),
            action: Space::floats(&[-STRIDE; 2], &[STRIDE; 2]),
        }
    }

    fn start(&self, _: &mut Random) -> [f32; 2] {
        [0.0; 2]
    }

    fn step(&self, place: &mut [f32; 2], action: &[f32], _: &mut Random) -> Transition {
        place.iter_mut().zip(action).for_each(|(x, step)| *x += step.clamp(-STRIDE, STRIDE));
        Transition { reward: -self.distance(*place), terminated: false }
    }

    fn observe(&self, place: &[f32; 2], mut observation: Observation<'_>) {
        observation.floats(0).copy_from_slice(place);
    }

    fn report(&self, place: &[f32; 2], report: &mut dyn FnMut(&str, f64)) {
        report(Report::SUCCESS, f64::from(self.distance(*place) < NEAR));
        report("distance", self.distance(*place));
    }

    fn draw(&self, place: &[f32; 2]) -> Option<Canvas> {
        let mut canvas = Canvas::new([0.0; 2], [8.0; 2], 0.04);
        for (task, goal) in GOALS.iter().enumerate() {
            let colour = if task == self.task { Canvas::GOAL } else { Canvas::SCENERY };
            canvas.disc(goal.map(f64::from), NEAR, colour);
        }
        canvas.disc(place.map(f64::from), 0.2, Canvas::AGENT);
        Some(canvas)
    }
}
