//! Tracing an algorithm's losses on a rollout, with what regularisers change and add.

use rollick_graph::{Blueprint, Group, Outputs, Program, Tensor, Variable};

use super::fields::{Fields, OWN_TERMS};
use super::samples::Samples;
use crate::algorithm::on_policy::{Losses, OnPolicyAlgorithm, RolloutBatch};
use crate::learning::OptimizerConfig;
use crate::network::{ActorCritic, Distribution, Prediction};
use crate::regularizer::{Penalties, Stage};
use crate::train::terms::{Observations, Term};

/// What the programs of an update are traced from.
#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    pub algorithm: &'a dyn OnPolicyAlgorithm,
    pub optimizer: Option<OptimizerConfig>,
    pub network: &'a ActorCritic,
    pub samples: &'a Samples,
    pub scheduled: &'a [(&'static str, Variable)],
}

/// The losses on a minibatch. A program computes only the parts that it uses.
pub struct Traced<'a> {
    /// The policy on the inputs that the actions were chosen on. Trust regions are measured here.
    pub acted: Distribution<'a>,
    pub batch: RolloutBatch<'a>,
    pub losses: Losses,
    pub penalties: Penalties,
    /// The mean of the policy's and the entropy's terms, with the penalties.
    pub actor_loss: Tensor,
    /// The exact entropy's mean, and the algorithm's and the regularisers' own metrics.
    pub statistics: Vec<(String, Tensor)>,
    /// The mean of each loss in PyTorch.
    terms: Vec<(&'a Term, Tensor)>,
}

impl Traced<'_> {
    /// Makes the program count the losses in PyTorch that it follows.
    pub fn track_terms(&self, outputs: &mut Outputs<'_>, trained: Trained) {
        let followed = self.terms.iter().filter(|(term, _)| trained.follows(term));
        followed.for_each(|(term, mean)| term.track(outputs, *mean));
    }
}

/// What an optimiser trains.
#[derive(Clone, Copy, PartialEq)]
pub enum Trained {
    Actor,
    Critic,
    Both,
}

impl Trained {
    fn follows(self, term: &Term) -> bool {
        self == Self::Both || (self == Self::Critic) == (term.name == "value")
    }
}

impl<'a> Tracer<'a> {
    /// Traces a program for minibatches of `size` rows.
    pub fn program(
        self,
        blueprint: &mut Blueprint,
        size: usize,
        body: impl FnOnce(&mut Outputs<'_>, Traced<'a>),
    ) -> Program {
        let shape = self.samples.rollout.shape;
        blueprint.sequence_program(shape.sequences_in(size), shape.sequence_length, |outputs| {
            body(outputs, self.trace());
        })
    }

    /// The weights of the losses in PyTorch that an optimiser follows.
    pub fn term_weights(self, trained: Trained) -> impl Iterator<Item = Group> {
        let followed = self.samples.terms.iter().filter(move |term| trained.follows(term));
        followed.filter_map(|term| term.weights)
    }

    /// The mean KL from the policy that collected the samples to `present`.
    pub fn kl(self, present: &Distribution<'_>) -> Tensor {
        let old = self.samples.distributions.expect("the rollout keeps distributions").read();
        self.network.actions.with_parameters(old).kl(present).batch_mean()
    }

    fn trace(self) -> Traced<'a> {
        let (Self { network, samples, .. }, regularizers) = (self, &self.samples.regularizers);
        let inputs = samples.rollout.inputs();
        let noisy = regularizers.noisy_passes(&inputs);

        // Without regularisers, these two are one computation.
        let encoded =
            [Stage::Replaying, Stage::Training].map(|own| regularizers.encode(&inputs, own));
        let [acted, trained] = encoded.each_ref().map(|inputs| network.predict(inputs));
        let noisy = noisy.map(|(share, passes)| {
            (share, Vec::from_iter(passes.iter().map(|pass| network.predict(pass))))
        });
        let penalties = regularizers.penalties(&inputs, &|pass| network.predict(pass).output());

        let next = samples.rollout.successors.as_ref().map(|own| {
            let next = own.observations.following(&encoded[1], trained.states.clone());
            network.preprocessor.encode(&next)
        });
        let observations = &Observations::new(&network.preprocessor, &encoded[1]).with_next(next);
        let term_on = |term: &Term, batch: &RolloutBatch<'_>| {
            let fields = Fields { network, rollout: &samples.rollout, observations, batch };
            term.of(|field, arguments| fields.read(field, arguments))
        };
        let losses_on = |batch: &RolloutBatch<'_>| {
            let mut losses = self.algorithm.losses(batch);
            let own = [&mut losses.policy, &mut losses.entropy, &mut losses.value];
            for (name, loss) in OWN_TERMS.into_iter().zip(own) {
                *loss = samples.terms.named(name).map_or(*loss, |term| term_on(term, batch));
            }
            losses
        };

        let batch = self.batch(&trained);
        let losses = losses_on(&batch);
        let mut actor_loss = self.of_actor(&losses);
        if let Some((share, draws)) = noisy {
            let noisy = losses_on(&self.averaged_over(&draws, batch));
            actor_loss = (1.0 - share) * actor_loss + share * self.of_actor(&noisy);
        }

        let terms = samples.terms.iter().map(|term| (term, term_on(term, &batch).batch_mean()));
        let terms: Vec<_> = terms.collect();
        let added = terms.iter().filter(|(term, _)| !OWN_TERMS.contains(&&term.name[..]));
        let actor_loss = added.fold(actor_loss.batch_mean(), |sum, &(_, mean)| sum + mean);

        let entropy = ("entropy_loss", -trained.policy.entropy());
        let own = [&entropy].into_iter().chain(&losses.statistics);
        let own = own.map(|(name, values)| (format!("train/{name}"), values.batch_mean()));
        Traced {
            statistics: own.chain(penalties.statistics()).collect(),
            actor_loss: penalties.added_to(actor_loss),
            acted: acted.policy,
            batch,
            losses,
            penalties,
            terms,
        }
    }

    fn batch(self, prediction: &Prediction<'_>) -> RolloutBatch<'a> {
        let (samples, action) = (self.samples, self.samples.rollout.actions.read());
        let [advantage, returns, old_value, old_log_prob] = samples.targets();
        RolloutBatch {
            log_prob: prediction.policy.log_prob(action),
            entropy: samples.entropy.in_loss(&prediction.policy, action),
            value: prediction.estimate(action),
            advantage: samples.advantages.rescaled(advantage),
            old_log_prob,
            old_value,
            returns,
            scheduled: self.scheduled,
        }
    }

    /// The batch under a policy that is the mean of some draws of noise.
    fn averaged_over(self, draws: &[Prediction<'_>], plain: RolloutBatch<'a>) -> RolloutBatch<'a> {
        let draws: Vec<_> = draws.iter().map(|draw| self.batch(draw)).collect();
        let entropies: Tensor = draws.iter().map(|draw| draw.entropy).sum();
        RolloutBatch {
            log_prob: log_mean_exp(draws.iter().map(|draw| draw.log_prob)),
            entropy: entropies / draws.len() as f32,
            ..plain
        }
    }

    /// The policy's and the entropy's terms, for each sample.
    fn of_actor(self, &Losses { policy, entropy, .. }: &Losses) -> Tensor {
        self.samples.ent_coef.read().map_or(policy, |weight| policy + weight * entropy)
    }
}

/// The logarithm of the mean of some probabilities, from theirs.
fn log_mean_exp(log_probs: impl Iterator<Item = Tensor>) -> Tensor {
    let terms = Tensor::concat(&log_probs.map(Tensor::with_last_axis).collect::<Vec<_>>());
    let largest = terms.largest().stop_gradient();
    largest + (terms - largest.with_last_axis()).exp().mean().log()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::tests::{assert_close, evaluate};

    #[test]
    fn a_noisy_policy_averages_probabilities_and_not_their_logarithms() {
        let mean: [f32; 1] = evaluate(|| {
            log_mean_exp([0.1f32, 0.7].into_iter().map(|p| p.ln().into())).exp().flatten()
        });
        assert_close(&mean, &[0.4]);
    }
}
