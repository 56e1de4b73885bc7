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
use crate::experience::Collector;
use crate::imitation::Dataset;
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
    pub bonus: &'a BonusConfig,
    pub regularizer: &'a RegularizerConfig,
    pub losses: &'a BTreeMap<String, String>,
}

/// A training loop. Its weights and data live in the executor, and its own buffers grow on first
/// use, so that declaring one allocates nothing large.
pub trait Learner: Send {
    /// Gathers experience and learns from it once.
    fn iterate(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<()>;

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
