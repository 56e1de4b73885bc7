//! The native environments, by id.

use crate::classic::{Acrobot, CartPole, MountainCar, MountainCarContinuous, NoVelocity, Pendulum};
use crate::games::{Bricks, Catch, CatchPixels, Cue, Goals, Levels, Look, Rooms};
use crate::solved::{Chain, Lqr};
use crate::{Copies, Symmetry, VectorEnv};

const MANY: u32 = 1_000_000_000;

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
    /// What can be chosen about it.
    pub settings: &'static [NativeSetting],
    /// Its mirror image, if it has one.
    pub symmetry: Option<Symmetry>,
    make: Make,
}

type Make = fn(&[u32], usize, Option<u64>, usize) -> Box<dyn VectorEnv>;

/// A whole number that a native environment is made with.
#[derive(Clone, Copy, Debug)]
pub struct NativeSetting {
    /// Its keyword.
    pub name: &'static str,
    /// Its value unless another is given.
    pub default: u32,
    /// Its least and its greatest value.
    pub bounds: [u32; 2],
}

impl NativeSetting {
    /// The keyword whose values are an environment's tasks.
    pub const TASK: &str = "task";
}

macro_rules! native {
    ($id:literal, $simulation:expr, $time_limit:literal, $summary:literal
        $(, $name:ident = $default:literal in $bounds:expr)*) => {
        Native {
            id: $id,
            summary: $summary,
            time_limit: $time_limit,
            is_in_gymnasium: false,
            settings: &[$(NativeSetting { name: stringify!($name), default: $default, bounds: $bounds }),*],
            symmetry: None,
            make: |values, copies, time_limit, threads| {
                let &[$($name),*] = values else { panic!("each setting takes one value") };
                Box::new(Copies::new($simulation, copies, time_limit).on_threads(threads))
            },
        }
    };
}

impl Native {
    /// Every native environment.
    pub const ALL: &[Self] = &[
        native!("CartPole-v1", CartPole, 500, "balance a pole on a cart")
            .in_gymnasium()
            .with(Symmetry::CART_POLE),
        native!("Pendulum-v1", Pendulum, 200, "swing a pendulum up and hold it")
            .in_gymnasium()
            .with(Symmetry::PENDULUM),
        native!("Acrobot-v1", Acrobot, 500, "swing a two-link chain above a line")
            .in_gymnasium()
            .with(Symmetry::ACROBOT),
        native!("MountainCar-v0", MountainCar, 200, "rock a weak car up a hill").in_gymnasium(),
        native!(
            "MountainCarContinuous-v0",
            MountainCarContinuous,
            999,
            "the same, with a throttle"
        )
        .in_gymnasium(),
        native!("CartPoleNoVel-v1", NoVelocity::CART_POLE, 500, "CartPole with velocities hidden")
            .with(Symmetry::CART_POLE),
        native!("PendulumNoVel-v1", NoVelocity::PENDULUM, 200, "Pendulum with its spin hidden")
            .with(Symmetry::PENDULUM),
        native!("Cue-v0", Cue::Discrete { delay: 8 }, 9, "recall a sign after eight steps"),
        native!(
            "CueContinuous-v0",
            Cue::Continuous { delay: 5 },
            6,
            "recall a sign after five steps, with a continuous answer"
        ),
        native!(
            "Catch-v0",
            Catch { columns: [first_column as u8, last_column as u8] },
            9,
            "catch a falling ball, from an image",
            first_column = 0 in [0, 6],
            last_column = 6 in [0, 6]
        )
        .with(Symmetry::PADDLE),
        native!("CatchPixels-v0", CatchPixels, 9, "the same, in an image of Atari's size")
            .with(Symmetry::PADDLE),
        native!("Bricks-v0", Bricks, 1_000, "break bricks with a ball, from an image"),
        native!("Lqr-v0", Lqr, 20, "steer a point to the origin at a quadratic cost")
            .with(Symmetry::LQR),
        native!("Chain-v0", Chain, 29, "pass up a small reward for a large one far away"),
        native!("Rooms-v0", Rooms::Quiet, 200, "find the one reward in a maze of nine rooms"),
        native!("RoomsTV-v0", Rooms::WithTv, 200, "the same, with a noisy TV to stare at"),
        native!(
            "Levels-v0",
            Levels { levels: first_level..first_level + levels, look: Look::Textured },
            30,
            "reach the goal in one of a few small mazes, from an image",
            levels = 50 in [1, MANY],
            first_level = 0 in [0, MANY]
        ),
        native!(
            "LevelsColour-v0",
            Levels {
                levels: first_level..first_level + levels,
                look: Look::Glyphs(first_palette..first_palette + palettes)
            },
            30,
            "the same in any maze, drawn in one of a few palettes",
            levels = 1_000_000 in [1, MANY],
            first_level = 0 in [0, MANY],
            palettes = 2 in [1, MANY],
            first_palette = 0 in [0, MANY]
        ),
        native!(
            "Goals-v0",
            Goals { task: task as usize },
            100,
            "move a point to one of four goals, which only the task tells apart",
            task = 0 in [0, 3]
        ),
    ];

    /// The environment with this id, in any letter case.
    pub fn find(id: &str) -> Option<Self> {
        Self::ALL.iter().find(|native| native.id.eq_ignore_ascii_case(id)).copied()
    }

    /// Copies of the environment, with its own time limit unless another is given.
    pub fn make(&self, copies: usize, time_limit: Option<u64>) -> Box<dyn VectorEnv> {
        let defaults: Vec<_> = self.settings.iter().map(|setting| setting.default).collect();
        self.make_with(&defaults, copies, time_limit, 1)
    }

    /// Like [`Native::make`], with a value within the bounds of each of [`Native::settings`].
    pub fn make_with(
        &self,
        values: &[u32],
        copies: usize,
        limit: Option<u64>,
        threads: usize,
    ) -> Box<dyn VectorEnv> {
        (self.make)(values, copies, limit.or(Some(self.time_limit)), threads)
    }

    const fn in_gymnasium(self) -> Self {
        Self { is_in_gymnasium: true, ..self }
    }

    const fn with(self, symmetry: Symmetry) -> Self {
        Self { symmetry: Some(symmetry), ..self }
    }
}
