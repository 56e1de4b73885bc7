//! The on-policy loop: collect a rollout, estimate advantages, and let an algorithm improve on it.

mod a2c;
mod add_on;
mod advantage;
mod baseline;
mod bonus_critic;
mod entropy;
mod learner;
mod minibatches;
mod natural_gradient;
mod objective;
mod optimizer;
mod outlook;
mod ppo;
mod rollout;
mod samples;
mod settings;
mod task_embedding;
mod trpo;
mod vpg;

use rollick_graph::Executor;

pub use a2c::A2c;
pub use advantage::{AdvantageScope, CriticTarget};
pub use entropy::{EntropyEstimate, EntropyMode};
pub use objective::Objective;
pub use ppo::Ppo;
pub use task_embedding::TaskEmbedding;
pub use trpo::Trpo;
pub use vpg::Vpg;

use crate::Result;
use crate::log::Metrics;
use crate::settings::Clock;
use samples::Samples;

/// The part that makes the loop one algorithm or another.
trait Update: Send {
    /// Improves the policy from the rollout.
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        clock: &Clock,
    ) -> Result<()>;

    /// Adds the last improvement's statistics.
    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics);
}
