//! The on-policy loop: collect a rollout, estimate advantages, and let an algorithm improve on it.

mod add_on;
mod add_ons;
mod advantage;
mod baseline;
mod bonus_critic;
mod fields;
mod gradient;
mod learner;
mod losses;
mod minibatches;
mod natural_gradient;
mod rollout;
mod samples;
mod task_embedding;
mod trust_region;

use rollick_graph::Executor;

pub use add_ons::AddOnConfig;
pub use learner::OnPolicy;
pub use task_embedding::TaskEmbedding;

use crate::Result;
use crate::log::Metrics;
use crate::settings::Clock;
use samples::Samples;

/// A way to improve the policy, or the critic.
trait Update: Send {
    /// Learns from the rollout.
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        clock: &Clock,
    ) -> Result<()>;

    /// Adds the last update's statistics.
    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics);
}
