//! What the off-policy loop and a finished policy need of any off-policy network.

use std::any::Any;
use std::sync::Arc;

use rollick_graph::{Executor, Tensor};
use rollick_state::Random;

use super::actor::{Actor, Weights};
use crate::network::inputs::{Encoded, Inputs};
use crate::network::interface::{Network, NetworkOutput, Question};
use crate::network::preprocessor::Preprocessor;
use crate::network::torso::{SideInputs, Torso};

/// An off-policy network. Tensors are `[batch, n]`, or `[batch]` for a single number.
pub trait OffPolicyNetwork: Any + Send + Sync {
    fn actor(&self) -> &Actor;

    /// The torsos of its critics of actions.
    fn critics(&self) -> Vec<&Torso> {
        Vec::new()
    }

    /// The raw action that is thought best.
    fn greedy(&self, inputs: &Encoded) -> Tensor;

    /// Q at the greedy action.
    fn value(&self, inputs: &Encoded) -> Tensor;

    /// [`NetworkOutput::preferences`], and the values of the inputs' action or else the greedy one.
    fn preferences_and_values(&self, inputs: &Encoded) -> (Tensor, Option<Tensor>);

    /// A raw action to explore with, before any action noise. `noise` is [`Actor::own_noise`] wide.
    fn explore(&self, inputs: &Encoded, noise: Option<Tensor>) -> Tensor;

    /// The log-density of a raw action, if [`Actor::has_density`].
    fn log_prob(&self, _inputs: &Encoded, _action: Tensor) -> Tensor {
        unreachable!("this network has no density")
    }

    /// The variance that noisy layers give the value of the greedy action.
    fn uncertainty(&self, _inputs: &Encoded) -> Tensor {
        unreachable!("this network has no noisy layers")
    }
}

impl dyn OffPolicyNetwork {
    pub fn critic_count(&self) -> usize {
        self.critics().len()
    }

    pub fn output(&self, inputs: &Encoded) -> NetworkOutput {
        let (preferences, values) = self.preferences_and_values(inputs);
        NetworkOutput {
            features: self.actor().features(inputs),
            bottleneck: self.actor().torso.extractor.bottleneck(&inputs.0.leaves),
            embedding: None,
            states: self.recurrent_states(inputs, Weights::Clean),
            preferences,
            values,
        }
    }

    /// An exploring raw action, given a row of [`Actor::draw_noise`].
    pub fn act_noisily(&self, inputs: &Encoded, noise: Tensor) -> Tensor {
        let (added, own) = self.actor().split_noise(noise);
        let action = self.explore(inputs, own);
        added.map_or(action, |added| (action + added).clamp(-1.0, 1.0))
    }

    /// What is remembered once a raw action has been taken.
    pub fn states_after(&self, inputs: &Encoded, action: Tensor, weights: Weights) -> Vec<Tensor> {
        let taken = (self.actor().recalled > 0).then(|| action.clamp(-1.0, 1.0));
        taken.into_iter().chain(self.recurrent_states(inputs, weights)).collect()
    }

    fn recurrent_states(&self, inputs: &Encoded, weights: Weights) -> Vec<Tensor> {
        // A critic's action joins after its memory, so any will do.
        let side = SideInputs {
            after_memory: Some(self.greedy(inputs)),
            ..SideInputs::before_memory(self.actor().previous_action(inputs))
        };
        let with_memory = self.critics().into_iter().filter(|torso| torso.state_width().is_some());
        let of_critics = with_memory.filter_map(|torso| torso.forward(inputs, side).state);
        self.actor().forward(inputs, weights).0.state.into_iter().chain(of_critics).collect()
    }
}

impl Network for Arc<dyn OffPolicyNetwork> {
    fn preprocessor(&self) -> &Preprocessor {
        &self.actor().preprocessor
    }

    fn actor_reads(&self, leaf: usize) -> bool {
        self.actor().torso.extractor.reads(leaf)
    }

    fn feature_width(&self) -> usize {
        self.actor().feature_width()
    }

    fn map_dims(&self) -> Vec<[usize; 3]> {
        self.actor().torso.map_dims()
    }

    fn state_widths(&self) -> Vec<usize> {
        let of_critics = self.critics().into_iter().filter_map(Torso::state_width);
        self.actor().state_widths().into_iter().chain(of_critics).collect()
    }

    fn actor_states(&self) -> usize {
        self.actor().state_widths().len()
    }

    fn noise_width(&self) -> usize {
        self.actor().noise_width()
    }

    fn draw_noise(&self, executor: &mut dyn Executor, random: &mut Random, noise: &mut [f32]) {
        self.actor().draw_noise(executor, random, noise);
    }

    fn has_density(&self) -> bool {
        self.actor().has_density
    }

    fn answer(&self, inputs: &Inputs, question: Question) -> (Tensor, Vec<Tensor>) {
        let (actor, inputs) = (self.actor(), &self.preprocessor().encode(inputs));
        let (action, weights) = match question {
            Question::Sample(noise) => (self.act_noisily(inputs, noise), Weights::Noisy),
            _ => (self.greedy(inputs), Weights::Clean),
        };

        let answer = match question {
            Question::Probabilities => unreachable!("this network has no probabilities"),
            Question::Act | Question::Export | Question::Sample(_) => actor.range.to_env(action),
            Question::Value => self.value(inputs),
            Question::Features => actor.features(inputs),
            Question::FeatureMaps => actor.forward(inputs, weights).0.joined_maps().expect("a CNN"),
            Question::LogProb(given) => {
                actor.range.env_log_prob(given, |raw| self.log_prob(inputs, raw))
            }
        };
        (answer, self.states_after(inputs, action, weights))
    }
}
