//! What a loss in PyTorch can read of a sample of replay.

use std::any::Any;

use rollick_graph::Tensor;

use super::batch::BatchColumns;
use crate::algorithm::off_policy::{ReplayBatch, Update};
use crate::network::{ActorAndCritics, Encoded, Field, Inputs, Model, OffPolicyNetwork};
use crate::train::terms::Observations;

/// `atoms` are the numbers in a row's target.
pub fn offered(
    network: &dyn OffPolicyNetwork,
    model: Model,
    update: &Update<'_>,
    atoms: usize,
) -> Vec<Field> {
    let actor = network.actor();
    let (obs, action) = (actor.preprocessor.observed().size(), actor.range.width());
    let scalars = update.scalars.iter().map(|&(name, _)| name);
    let numbers = ["reward", "discount", "terminated"].into_iter().chain(scalars);

    let mut fields = Observations::fields(&actor.preprocessor, true);
    fields.extend(numbers.map(|name| Field::new(name, 1)));
    fields.push(Field::of("policy.mode", action, &[obs]));
    if model != Model::Module {
        fields.extend([
            Field::new("target", atoms),
            Field::new("features", actor.feature_width()),
            Field::of("policy.features", actor.feature_width(), &[obs]),
            Field::of("policy.value", 1, &[obs]),
            Field::of("policy.q", network.critic_count().max(1), &[obs, action]),
        ]);
    }
    fields.extend(actor.has_density.then(|| Field::of("policy.log_prob", 1, &[obs, action])));
    match model {
        Model::Q { .. } => fields.push(Field::of("policy.q_values", actor.range.choices(), &[obs])),
        _ if model.is_squashed() => fields.extend([
            Field::of("policy.sample", action, &[obs]),
            Field::of("policy.entropy", 1, &[obs]),
        ]),
        _ => {}
    }
    fields
}

pub struct Fields<'a> {
    network: &'a dyn OffPolicyNetwork,
    update: &'a Update<'a>,
    columns: &'a BatchColumns,
    batch: &'a ReplayBatch<'a>,
    observations: Observations<'a>,
}

impl<'a> Fields<'a> {
    pub fn new(
        network: &'a dyn OffPolicyNetwork,
        update: &'a Update<'a>,
        columns: &'a BatchColumns,
        batch: &'a ReplayBatch<'a>,
    ) -> Self {
        let observations = Observations::new(&network.actor().preprocessor, batch.now)
            .with_next(Some(batch.next.clone()));
        Self { network, update, columns, batch, observations }
    }

    pub fn read(&self, field: &str, arguments: &[Tensor]) -> Tensor {
        let scalar = self.update.scalars.iter().find(|(name, _)| *name == field);
        let known = self.observations.read(field).or_else(|| scalar.map(|(_, value)| value()));
        known.unwrap_or_else(|| match field {
            "action" => self.batch.action,
            "target" => self.batch.target,
            "reward" => self.columns.reward(),
            "discount" => self.columns.discount(),
            "terminated" => self.columns.discount().equal(0.0),
            "features" => self.network.actor().features(self.batch.now),
            _ => {
                self.ask(field, &self.observations.inputs(arguments[0]), arguments.get(1).copied())
            }
        })
    }

    fn ask(&self, question: &str, inputs: &Encoded, action: Option<Tensor>) -> Tensor {
        let network = self.network;
        let sample = || {
            let squashed = (network as &dyn Any).downcast_ref::<ActorAndCritics>();
            squashed.expect("a squashed Gaussian").sample(inputs, self.batch.noise)
        };
        let values =
            || network.preferences_and_values(&Encoded(Inputs { action, ..inputs.0.clone() }));

        match (question, action) {
            ("policy.mode", _) => network.greedy(inputs),
            ("policy.features", _) => network.actor().features(inputs),
            ("policy.value", _) => network.value(inputs),
            ("policy.sample", _) => sample().0,
            ("policy.entropy", _) => -sample().1,
            ("policy.q_values", _) => values().0,
            ("policy.log_prob", Some(action)) => network.log_prob(inputs, action),
            ("policy.q", Some(action)) => match values() {
                (_, Some(of_critics)) => of_critics,
                (of_actions, None) => of_actions.gather(action.reshape(&[])),
            },
            _ => unreachable!("{question} was not offered"),
        }
    }
}
