//! The training loops, which run what an algorithm declares.

pub mod cloning;
pub mod off_policy;
pub mod on_policy;
mod teacher;
mod terms;

use std::collections::BTreeMap;

use rollick_graph::Executor;
use rollick_state::{State, StateError};

pub use teacher::Teacher;

use crate::bonus::BonusConfig;
use crate::experience::{Collector, Replay, RewardShaping};
use crate::imitation::Dataset;
use crate::learning::OptimizerConfig;
use crate::log::{Histogram, Metrics};
use crate::network::{PolicySpec, Preprocessor};
use crate::regularizer::RegularizerConfig;
use crate::settings::Clock;
use crate::{Context, Result};

/// What every loop is declared from, besides its algorithm.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub context: Context<'a>,
    pub spec: &'a PolicySpec,
    pub preprocessor: &'a Preprocessor,
    pub optimizer: Option<OptimizerConfig>,
    pub bonus: &'a BonusConfig,
    pub regularizer: &'a RegularizerConfig,
    pub losses: &'a BTreeMap<String, String>,
}

/// A part of an update. Between two of them, the caller may use the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateStage {
    /// Gets the copies ready.
    Begin,
    /// Chooses each copy's action.
    Act,
    /// Steps the copies, and keeps what came of it.
    Step,
    /// Learns from a rollout.
    Learn,
    /// Evaluates, logs and saves, as due.
    End,
}

/// A training loop. Its weights and data live in the executor, and its own buffers grow on first
/// use, so that declaring one allocates nothing large.
pub trait Learner: Send {
    /// Does any stage but the end, and says which comes next.
    fn advance(
        &mut self,
        stage: UpdateStage,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<UpdateStage>;

    /// The actions that were chosen last, in the environment's units.
    fn actions(&self) -> &[f32] {
        &[]
    }

    /// The same in the network's units, before any clipping.
    fn raw_actions(&self, _: &dyn Executor) -> Vec<f32> {
        Vec::new()
    }

    /// Takes others in their place, in both units, if it can learn from any action.
    fn replace_actions(&mut self, _raw: &[f32], _actions: &[f32]) -> bool {
        false
    }

    /// Goes on as if it had taken this many steps, which decides whether it warms up.
    fn count_from(&mut self, _steps: u64) {}

    fn replay(&mut self) -> Option<&mut Replay> {
        None
    }

    fn reward_shaping(&mut self) -> Option<&mut RewardShaping> {
        None
    }

    /// Adds the last iteration's statistics.
    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics);

    /// The spread of the last iteration's samples.
    fn histograms(&self) -> Vec<Histogram>;

    /// The memory that the loop will use outside the executor.
    fn host_bytes(&self) -> u128;

    /// Whether it has yet to learn anything, after many steps, because it counts episodes.
    fn waits_for_episodes(&self) -> bool {
        false
    }

    /// Whom it asks for advice, if anyone.
    fn teacher(&mut self) -> Option<&mut Teacher> {
        None
    }

    /// The demonstrations that it learns from, if any.
    fn dataset(&mut self) -> Option<&mut Dataset> {
        None
    }

    /// Reads the teacher and the demonstrations, if they are files.
    fn load_files(&mut self) -> Result<()> {
        self.teacher().map_or(Ok(()), Teacher::load)?;
        self.dataset().map_or(Ok(()), Dataset::load)
    }

    fn save(&self) -> State<'_>;

    /// Restores all but the random streams.
    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError>;

    /// Restores the random streams, which a run under a new seed does not want.
    fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError>;
}
