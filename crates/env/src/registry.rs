//! The native environments, by id.

use crate::classic::{Acrobot, CartPole, MountainCar, MountainCarContinuous, NoVelocity, Pendulum};
use crate::games::{Bricks, Catch, Cue, Rooms};
use crate::solved::{Chain, Lqr};
use crate::{Copies, VectorEnv};

/// An environment that is built in.
#[derive(Clone, Copy, Debug)]
pub struct Native {
    /// The id, which is Gymnasium's where Gymnasium has the environment.
    pub id: &'static str,
    /// What the task is, in a line.
    pub summary: &'static str,
    /// The steps after which an episode is truncated, by default.
    pub time_limit: u64,
    /// Whether Gymnasium has an environment with this id.
    pub is_in_gymnasium: bool,
    make: fn(usize, Option<u64>) -> Box<dyn VectorEnv>,
}

macro_rules! native {
    ($id:literal, $simulation:expr, $time_limit:literal, $summary:literal) => {
        Native {
            id: $id,
            summary: $summary,
            time_limit: $time_limit,
            is_in_gymnasium: false,
            make: |copies, time_limit| Box::new(Copies::new($simulation, copies, time_limit)),
        }
    };
}

impl Native {
    /// Every native environment.
    pub const ALL: &[Self] = &[
        native!("CartPole-v1", CartPole, 500, "balance a pole on a cart").in_gymnasium(),
        native!("Pendulum-v1", Pendulum, 200, "swing a pendulum up and hold it").in_gymnasium(),
        native!("Acrobot-v1", Acrobot, 500, "swing a two-link chain above a line").in_gymnasium(),
        native!("MountainCar-v0", MountainCar, 200, "rock a weak car up a hill").in_gymnasium(),
        native!(
            "MountainCarContinuous-v0",
            MountainCarContinuous,
            999,
            "the same, with a throttle"
        )
        .in_gymnasium(),
        native!("CartPoleNoVel-v1", NoVelocity::CART_POLE, 500, "CartPole with velocities hidden"),
        native!("PendulumNoVel-v1", NoVelocity::PENDULUM, 200, "Pendulum with its spin hidden"),
        native!("Cue-v0", Cue::Discrete { delay: 8 }, 9, "recall a sign after eight steps"),
        native!(
            "CueContinuous-v0",
            Cue::Continuous { delay: 5 },
            6,
            "recall a sign after five steps, with a continuous answer"
        ),
        native!("Catch-v0", Catch, 9, "catch a falling ball, from an image"),
        native!("Bricks-v0", Bricks, 1_000, "break bricks with a ball, from an image"),
        native!("Lqr-v0", Lqr, 20, "steer a point to the origin at a quadratic cost"),
        native!("Chain-v0", Chain, 29, "pass up a small reward for a large one far away"),
        native!("Rooms-v0", Rooms::Quiet, 200, "find the one reward in a maze of nine rooms"),
        native!("RoomsTV-v0", Rooms::WithTv, 200, "the same, with a noisy TV to stare at"),
    ];

    /// The environment with this id, in any letter case.
    pub fn find(id: &str) -> Option<Self> {
        Self::ALL.iter().find(|native| native.id.eq_ignore_ascii_case(id)).copied()
    }

    /// Copies of the environment, with its own time limit unless another is given.
    pub fn make(&self, copies: usize, time_limit: Option<u64>) -> Box<dyn VectorEnv> {
        (self.make)(copies, time_limit.or(Some(self.time_limit)))
    }

    const fn in_gymnasium(self) -> Self {
        Self { is_in_gymnasium: true, ..self }
    }
}
