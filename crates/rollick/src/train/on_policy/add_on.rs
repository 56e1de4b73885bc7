//! Methods that train a network of their own beside an on-policy algorithm.

use rollick_graph::Executor;
use rollick_state::{State, StateError};

use super::rollout::Rollout;
use crate::Result;
use crate::bonus::Bonuses;
use crate::log::Metrics;
use crate::settings::Clock;

/// The loop calls the first three in this order, once for each rollout.
pub trait AddOn: Send {
    /// Adds to the rewards, after any normalising.
    fn reward(&mut self, _executor: &mut dyn Executor, _rollout: &mut Rollout) {}

    /// Adds to the advantages, before any normalising.
    fn add_advantages(
        &mut self,
        _executor: &mut dyn Executor,
        _bonuses: &Bonuses,
        _rollout: &Rollout,
        _advantages: &mut [f32],
    ) -> Result<()> {
        Ok(())
    }

    /// Follows the policy's update.
    fn learn(&mut self, _: &mut dyn Executor, _: &Rollout, _: &Clock) -> Result<()> {
        Ok(())
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics);

    /// Its weights are in the executor, so only its random stream is left to save.
    fn save_stream(&self, state: &mut State<'_>);

    fn restore_stream(&mut self, state: &State<'_>) -> Result<(), StateError>;
}
