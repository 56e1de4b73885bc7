//! What a term can ask of a stochastic policy, on-policy or in cloning.

use rollick_graph::Tensor;

use super::observations::Observations;
use crate::network::{ActorCritic, Field, Network};

pub fn fields(network: &ActorCritic, has_critic: bool) -> Vec<Field> {
    let (obs, features) = (network.preprocessor.observed().size(), network.feature_width());
    let (action, choices) = (network.actions.action_width(), network.actions.head_width());
    let mut fields = vec![
        Field::new("features", features),
        Field::new("log_prob", 1),
        Field::new("entropy", 1),
        Field::of("policy.features", features, &[obs]),
        Field::of("policy.mode", action, &[obs]),
        Field::of("policy.entropy", 1, &[obs]),
        Field::of("policy.log_prob", 1, &[obs, action]),
    ];
    fields.extend(has_critic.then(|| Field::of("policy.value", 1, &[obs])));
    fields.extend(network.has_probabilities().then(|| Field::of("policy.probs", choices, &[obs])));
    fields
}

/// Any field but those of the loop's own batch.
pub fn read(
    network: &ActorCritic,
    observations: &Observations<'_>,
    field: &str,
    arguments: &[Tensor],
) -> Tensor {
    observations.read(field).unwrap_or_else(|| {
        let inputs = arguments.first().map(|&flat| observations.inputs(flat));
        let prediction = network.predict(inputs.as_ref().unwrap_or(observations.now));
        match field.trim_start_matches("policy.") {
            "features" => prediction.features,
            "mode" => prediction.policy.mode(),
            "entropy" => prediction.policy.entropy(),
            "log_prob" => prediction.policy.log_prob(arguments[1]),
            "value" => prediction.value,
            "probs" => prediction.policy.expectation(),
            _ => unreachable!("{field} was not offered"),
        }
    })
}
