//! A run: planning it, driving its loop, and recording what it does.

mod agent;
mod changes;
mod checkpoint;
mod checkpoint_timer;
mod design;
mod environments;
mod evaluate;
mod evaluation;
mod evaluator;
mod folder;
mod hardware;
mod initial_weights;
mod json_log;
mod lock;
mod native;
mod novelty;
mod record;
mod rerun;
mod saved;
mod scaling;
mod tensorboard;
mod update;

use rollick_graph::Executor;
use rollick_state::{State, StateError};

pub use agent::{Agent, Finish};
pub use design::Design;
pub use environments::{Environments, Purpose};
pub use evaluation::Evaluation;
pub use native::{NativeEnvironments, Simulated};
pub use novelty::Novelty;

use crate::Result;
use crate::experience::Collector;
use crate::imitation::Dataset;
use crate::log::{Histogram, Metrics};
use crate::off_policy::Teacher;
use crate::settings::Clock;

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
