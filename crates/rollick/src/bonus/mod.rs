//! Exploration bonuses: rewards for novelty, which stack, and go with any algorithm.
//!
//! A [`Bonus`] scores transitions and learns from them. All else is common to every bonus: when it
//! learns, how its scores are scaled and weighed, and how each loop pays them.
//!
//! ```
//! use rollick::bonus::{Bonus, Past, Tools, Transition};
//! use rollick::{Agent, Metrics, NativeEnvironments, Result, Settings, State, StateError};
//!
//! /// Pays MountainCar's car for its speed.
//! struct Speed;
//!
//! impl Bonus for Speed {
//!     fn score(&mut self, _: &mut Tools<'_>, steps: &[Transition<'_>], scores: &mut [f32]) {
//!         for (step, score) in steps.iter().zip(scores) {
//!             *score = step.next.floats(0)[1].abs();
//!         }
//!     }
//!
//!     fn learn(&mut self, _: &mut Tools<'_>, _: Past<'_>, _: &mut Metrics) -> Result<()> {
//!         Ok(())
//!     }
//!
//!     fn save(&self) -> State<'_> {
//!         State::default()
//!     }
//!
//!     fn restore(&mut self, _: &State<'_>) -> Result<(), StateError> {
//!         Ok(())
//!     }
//! }
//!
//! let text = "steps = 4096\nenv.id = 'MountainCar-v0'\nbonus.own.speed.weight = 100";
//! let mut config = Settings::from_toml(text, "speed.toml")?.resolve()?;
//! config.bonus.add("speed", |_| Speed);
//!
//! let mut agent = Agent::new(config, &mut NativeEnvironments)?;
//! agent.train()?;
//! assert!(agent.metrics().get("bonus/own/speed/reward") > Some(0.0));
//! # Ok::<(), rollick::Error>(())
//! ```

mod active;
mod bonuses;
mod config;
mod drop_bottleneck;
mod ensemble;
mod episodic;
mod history;
mod icm;
mod model;
mod module;
mod noveld;
mod rnd;
mod scale;
mod settings;
mod setup;
#[cfg(test)]
mod tests;

use rollick_env::{Outcome, View};
use rollick_graph::{Executor, Group, Tensor};
use rollick_state::{Random, State, StateError};

pub(crate) use bonuses::{Bonuses, LoopKind};
pub(crate) use config::BonusConfig;
pub(crate) use model::{Fitting, Normalizer, ObservationInput, in_passes};
pub(crate) use rnd::{Distillation, Rnd, Statistics};
pub(crate) use settings::{repeats, width};

use crate::Result;
use crate::log::Metrics;

pub use setup::Setup;

/// The bonuses' settings, which are public under [`config`](crate::config).
pub(crate) mod tables {
    pub use super::config::{BonusConfig, OwnBonus};
    pub use super::drop_bottleneck::config::DropBottleneck;
    pub use super::ensemble::{Ensemble, EnsembleForm};
    pub use super::episodic::{Episodic, Similarity};
    pub use super::icm::Icm;
    pub use super::model::Replacement;
    pub use super::module::ModuleBonus;
    pub use super::noveld::NovelD;
    pub use super::rnd::{Rnd, Statistics};
    pub use super::scale::Normalization;
}

/// A measure of novelty.
pub trait Bonus: Send {
    /// Whether a score depends on the episode so far. If so, every transition is scored once, in
    /// order. If not, off-policy learners score it anew each time that they sample it.
    fn is_episodic(&self) -> bool {
        false
    }

    /// Writes a score for each transition.
    fn score(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]);

    /// Learns from experience that has been scored already, and notes how it went, such as its loss.
    fn learn(&mut self, tools: &mut Tools<'_>, past: Past<'_>, notes: &mut Metrics) -> Result<()>;

    /// Every copy of the environment has left its episode unfinished.
    fn forget_episodes(&mut self) {}

    /// The weights that the policy's optimiser should train, along [`Bonus::joint_loss`].
    #[doc(hidden)]
    fn joint_weights(&self) -> Vec<Group> {
        Vec::new()
    }

    /// Traces a term for the policy's loss. It reads the rows that [`Bonus::stage`] wrote.
    #[doc(hidden)]
    fn joint_loss(&self) -> Option<Tensor> {
        None
    }

    /// Writes a rollout to its columns, row for row, before the policy is trained on it.
    #[doc(hidden)]
    fn stage(&mut self, _tools: &mut Tools<'_>, _rollout: &[Transition<'_>]) {}

    /// Named numbers to draw histograms of.
    #[doc(hidden)]
    fn histograms(&self) -> Vec<(&'static str, &[f32])> {
        Vec::new()
    }

    /// The most memory that it will hold, so that a run that cannot fit is refused at set-up.
    fn host_bytes(&self) -> u128 {
        0
    }

    /// All that decides its later scores, apart from its random stream and any graph variables.
    fn save(&self) -> State<'_>;

    /// Takes up what [`Bonus::save`] gave.
    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError>;
}

/// What a bonus works with.
#[non_exhaustive]
pub struct Tools<'a> {
    /// What runs the programs that it declared.
    #[doc(hidden)]
    pub executor: &'a mut dyn Executor,
    /// Its own stream, which is saved for it.
    pub random: &'a mut Random,
}

/// One step of one copy of the environment. Observations are raw, with their frames stacked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Transition<'a> {
    /// Which copy took it.
    pub copy: usize,
    /// What the agent saw.
    pub observation: View<'a>,
    /// What it did, in the environment's units.
    pub action: &'a [f32],
    /// What the task paid for that. A sample of replay has 0, so a bonus that reads it is episodic.
    pub reward: f32,
    /// What came of it: at an ending, the episode's true last observation.
    pub next: View<'a>,
    /// What became of the episode. A sample of replay does not know of truncations.
    pub outcome: Outcome,
}

/// Experience to learn from, oldest first. Neither list is empty.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Past<'a> {
    /// What has happened since the last update.
    pub fresh: &'a [Transition<'a>],
    /// The same, after any older transitions that the bonus's settings keep.
    pub kept: &'a [Transition<'a>],
}
