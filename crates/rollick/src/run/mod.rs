//! A run: planning it, driving its loop, and recording what it does.

mod agent;
mod changes;
mod checkpoint;
mod design;
mod evaluation;
mod evaluator;
mod folder;
mod hardware;
mod histogram;
mod initial_weights;
mod json_log;
mod lock;
mod memory;
mod metrics;
mod rerun;
mod saved;
mod scaling;
mod tensorboard;
mod timeline;

use rollick_graph::Executor;
use rollick_state::{State, StateError};

pub use agent::{Agent, Finish};
pub use design::Design;
pub use evaluation::Evaluation;
pub use evaluator::{Evaluator, PlayedStep, Watcher};
pub use histogram::Histogram;
pub use memory::ensure_fits;
pub use metrics::Metrics;
pub use saved::Saved;
pub use timeline::{Phase, Timeline};

use crate::Result;
use crate::config::Clock;
use crate::experience::Collector;
use crate::imitation::Dataset;
use crate::off_policy::Teacher;

/// Where a learner's state has the replay, if it has one.
pub(crate) const REPLAY: &str = "replay";

/// Where a file has the running statistics of the environment's wrappers.
pub(crate) const WRAPPERS: &str = "wrappers";

/// A training loop. Its weights and data live in the executor, and its own buffers grow on first
/// use, so that declaring one allocates nothing large.
pub(crate) trait Learner: Send {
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
