//! Methods that train a network of their own beside an on-policy algorithm, and their list.

use rollick_graph::Executor;
use rollick_state::{State, StateError};

use super::bonus_critic::BonusCritic;
use super::rollout::Rollout;
use super::samples::Samples;
use super::task_embedding::Inference;
use crate::Result;
use crate::bonus::Bonuses;
use crate::config::Config;
use crate::log::Metrics;
use crate::network::{ActorCritic, Builder};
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

/// Whether one of them reports how far an update moved the policy.
pub fn need_kl(config: &Config) -> bool {
    config.task_embedding.is_some()
}

/// Each one that `config` switches on.
pub fn declare(
    builder: &mut Builder<'_>,
    config: &Config,
    network: &ActorCritic,
    samples: &Samples,
    gamma: f64,
) -> Result<Vec<Box<dyn AddOn>>> {
    let (mut add_ons, seed) = (Vec::<Box<dyn AddOn>>::new(), config.seed);
    for stream in samples.bonuses.streams() {
        let critic =
            BonusCritic::declare(builder, stream, &network.preprocessor, &samples.rollout, seed);
        add_ons.push(Box::new(critic?));
    }
    if let Some(embedding) = &config.task_embedding {
        let inference = Inference::declare(builder, embedding, network, samples, gamma, seed);
        add_ons.push(Box::new(inference?));
    }
    Ok(add_ons)
}
