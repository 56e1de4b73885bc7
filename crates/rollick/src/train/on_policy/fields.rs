//! What a loss in PyTorch can read of a rollout.

use rollick_graph::Tensor;

use super::rollout::{Rollout, Successors};
use crate::algorithm::on_policy::{Optimization, RolloutBatch};
use crate::network::{ActorCritic, Field};
use crate::train::terms::{Observations, stochastic};

/// The names of the algorithms' own terms.
pub const OWN_TERMS: [&str; 3] = ["policy", "entropy", "value"];

/// The fields that need [`Successors`].
pub const OF_SUCCESSORS: [&str; 4] = ["next_obs", "next_legal", "reward", "terminated"];

const NUMBERS: [&str; 7] =
    ["reward", "terminated", "advantage", "returns", "old_log_prob", "old_value", "value"];

pub fn offered(network: &ActorCritic, optimization: &Optimization) -> Vec<Field> {
    let scheduled = optimization.schedules.iter().map(|&(name, _)| name);
    let numbers = NUMBERS.into_iter().chain(scheduled).map(|name| Field::new(name, 1));
    let of_observations = Observations::fields(&network.preprocessor, true);
    numbers.chain(of_observations).chain(stochastic::fields(network, true)).collect()
}

pub struct Fields<'a> {
    pub network: &'a ActorCritic,
    pub rollout: &'a Rollout,
    pub observations: &'a Observations<'a>,
    pub batch: &'a RolloutBatch<'a>,
}

impl Fields<'_> {
    pub fn read(&self, field: &str, arguments: &[Tensor]) -> Tensor {
        let (batch, successors) = (self.batch, self.rollout.successors.as_ref());
        let of_successors = |pick: fn(&Successors) -> _| pick(successors.expect("they are read"));
        match field {
            "action" => self.rollout.actions.read(),
            "reward" => of_successors(|own| own.rewards.read()),
            "terminated" => of_successors(|own| own.terminated.read()),
            "advantage" => batch.advantage,
            "returns" => batch.returns,
            "log_prob" => batch.log_prob,
            "old_log_prob" => batch.old_log_prob,
            "value" => batch.value,
            "old_value" => batch.old_value,
            _ if batch.scheduled.iter().any(|&(name, _)| name == field) => batch.scheduled(field),
            _ => stochastic::read(self.network, self.observations, field, arguments),
        }
    }
}
