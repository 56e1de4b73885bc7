//! The optimisers of on-policy updates.

use rollick_graph::{Adam, Blueprint, Rule};

use super::Samples;
use crate::config::Schedule;
use crate::learning::Descent;
use crate::network::ActorCritic;

/// Adam as Stable-Baselines3 sets it for policies.
pub fn adam(max_norm: f64) -> Rule {
    Adam { epsilon: 1e-5, max_norm, ..Adam::default() }.into()
}

/// The actor's optimiser, which also has the critic's weights if one loss trains both.
pub fn policy_descent(
    blueprint: &mut Blueprint,
    network: &ActorCritic,
    samples: &Samples,
    rule: Rule,
    learning_rate: &Schedule,
) -> Descent {
    let groups = [network.actor_weights, network.critic_weights];
    let groups = if samples.trains_critic { &groups[..] } else { &groups[..1] };
    Descent::declare(
        blueprint,
        "optimizer",
        groups,
        rule,
        ("algo.learning_rate", learning_rate.clone()),
    )
}
