//! The optimisers of on-policy updates.

use rollick_graph::{Adam, Blueprint, Rule};

use super::samples::Samples;
use crate::learning::ScheduledOptimizer;
use crate::network::ActorCritic;
use crate::settings::Schedule;

/// Adam as Stable-Baselines3 sets it for policies.
pub fn adam(max_norm: f64) -> Rule {
    Adam { epsilon: 1e-5, max_norm, ..Adam::default() }.into()
}

/// The actor's optimiser, which also has any other weights that the same loss trains.
pub fn policy_descent(
    blueprint: &mut Blueprint,
    network: &ActorCritic,
    samples: &Samples,
    rule: Rule,
    learning_rate: &Schedule,
) -> ScheduledOptimizer {
    let mut groups = vec![network.actor_weights];
    groups.extend(samples.trains_critic.then_some(network.critic_weights));
    groups.extend(samples.bonuses.joint_weights());
    ScheduledOptimizer::declare(
        blueprint,
        "optimizer",
        &groups,
        rule,
        ("algo.learning_rate", learning_rate.clone()),
    )
}
