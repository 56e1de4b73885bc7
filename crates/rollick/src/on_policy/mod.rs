//! The on-policy loop: collect a rollout, estimate advantages, and let an algorithm improve on it.

mod advantage;
mod averages;
mod learner;
mod minibatches;
mod ppo;

use rollick_graph::{Column, Executor};

pub use advantage::AdvantageScope;
pub use ppo::Ppo;

use crate::config::Clock;
use crate::experience::Rollout;
use crate::{Metrics, Result};
use minibatches::Minibatches;

/// The part that makes the loop one algorithm or another.
trait Update: Send {
    /// Improves the policy from the rollout.
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        minibatches: &mut Minibatches,
        clock: &Clock,
    ) -> Result<()>;

    /// Adds the last improvement's statistics.
    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics);
}

/// The data that an update's programs may read.
struct Samples {
    rollout: Rollout,
    advantages: Column,
    /// The critic's targets.
    returns: Column,
}
