//! The native environments, by id.

use crate::classic::{Acrobot, CartPole, MountainCar, MountainCarContinuous, Pendulum};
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
    make: fn(usize, Option<u64>) -> Box<dyn VectorEnv>,
}

macro_rules! native {
    ($id:literal, $simulation:expr, $time_limit:literal, $summary:literal) => {
        Native {
            id: $id,
            summary: $summary,
            time_limit: $time_limit,
            make: |copies, time_limit| Box::new(Copies::new($simulation, copies, time_limit)),
        }
    };
}

impl Native {
    /// Every native environment.
    pub const ALL: &[Self] = &[
        native!("CartPole-v1", CartPole, 500, "balance a pole on a cart"),
        native!("Pendulum-v1", Pendulum, 200, "swing a pendulum up and hold it"),
        native!("Acrobot-v1", Acrobot, 500, "swing a two-link chain above a line"),
        native!("MountainCar-v0", MountainCar, 200, "rock a weak car up a hill"),
        native!(
            "MountainCarContinuous-v0",
            MountainCarContinuous,
            999,
            "the same, with a throttle"
        ),
    ];

    /// The environment with this id, in any letter case.
    pub fn find(id: &str) -> Option<Self> {
        Self::ALL.iter().find(|native| native.id.eq_ignore_ascii_case(id)).copied()
    }

    /// Copies of the environment, with its own time limit unless another is given.
    pub fn make(&self, copies: usize, time_limit: Option<u64>) -> Box<dyn VectorEnv> {
        (self.make)(copies, time_limit.or(Some(self.time_limit)))
    }
}
