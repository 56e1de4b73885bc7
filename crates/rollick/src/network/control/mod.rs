//! The networks of off-policy learners, which act greedily and explore by adding noise.
//!
//! A continuous action is *raw* between −1 and 1, and a discrete one is its index.

mod actor_and_critics;
mod body;
mod noise;
mod q;
mod quadratic;
mod range;
#[cfg(test)]
mod tests;
mod trunk;

use rollick_graph::{Executor, Tensor};
use rollick_state::Random;

pub use actor_and_critics::ActorAndCritics;
pub use body::Body;
pub use noise::{NoiseConfig, NoiseDefaults, NoiseKind};
pub use q::QNetwork;
pub use quadratic::{NafPolicy, Quadratic};
pub use trunk::Context;

use super::pass::{Encoded, Inputs, NetworkOutput};
use super::preprocessor::Preprocessor;
use super::{Network, Question};

/// An off-policy network. Tensors are `[batch, n]`, or `[batch]` for a single number.
pub trait OffPolicyNetwork: Send + Sync {
    fn body(&self) -> &Body;

    /// The raw action that is thought best.
    fn greedy(&self, context: &mut Context) -> Tensor;

    /// Q at the greedy action.
    fn value(&self, context: &mut Context) -> Tensor;

    /// [`NetworkOutput::preferences`], and the values of a raw action or else of the greedy one.
    fn judge(&self, context: &mut Context, action: Option<Tensor>) -> (Tensor, Option<Tensor>);

    fn reply(&self, pass: &Encoded) -> NetworkOutput {
        let (body, mut context) = (self.body(), self.body().context_of(pass));
        let (preferences, values) = self.judge(&mut context, pass.0.action);
        NetworkOutput {
            features: body.trunk.forward(&mut context, None),
            bottleneck: body.trunk.bottleneck(&context),
            embedding: None,
            states: context.after,
            preferences,
            values,
        }
    }

    /// A raw action to explore with, before any action noise. `noise` is [`Body::own_noise`] wide.
    fn explore(&self, context: &mut Context, noise: Option<Tensor>) -> Tensor;

    /// The log-density of a raw action, if [`Body::has_density`].
    fn log_prob(&self, _context: &mut Context, _action: Tensor) -> Tensor {
        unreachable!("this network has no density")
    }

    /// The variance that noisy layers give the value of the greedy action.
    fn uncertainty(&self, _context: &mut Context) -> Tensor {
        unreachable!("this network has no noisy layers")
    }

    /// An exploring raw action, given a row of [`Body::draw_noise`]. Every state moves on.
    fn sample(&self, context: &mut Context, noise: Tensor) -> Tensor {
        self.value(context);
        let (added, own) = self.body().split_noise(noise);
        let action = self.explore(context, own);
        added.map_or(action, |added| (action + added).clamp(-1.0, 1.0))
    }
}

impl<C: OffPolicyNetwork> Network for C {
    fn preprocessor(&self) -> &Preprocessor {
        &self.body().preprocessor
    }

    fn actor_reads(&self, leaf: usize) -> bool {
        self.body().trunk.reads(leaf)
    }

    fn feature_width(&self) -> usize {
        self.body().trunk.width()
    }

    fn state_widths(&self) -> Vec<usize> {
        self.body().state_widths.clone()
    }

    fn actor_states(&self) -> usize {
        self.body().trunk.states_through()
    }

    fn noise_width(&self) -> usize {
        self.body().noise_width()
    }

    fn draw_noise(&self, executor: &mut dyn Executor, random: &mut Random, noise: &mut [f32]) {
        self.body().draw_noise(executor, random, noise);
    }

    fn has_density(&self) -> bool {
        self.body().has_density
    }

    fn answer(&self, inputs: &Inputs, question: Question) -> (Tensor, Vec<Tensor>) {
        let (body, mut context) = (self.body(), self.body().context(inputs));
        let value = self.value(&mut context);
        let action = match question {
            Question::Sample(noise) => self.sample(&mut context, noise),
            _ => self.greedy(&mut context),
        };

        let answer = match question {
            Question::Probabilities => unreachable!("this network has no probabilities"),
            Question::Act | Question::Export | Question::Sample(_) => body.range.to_env(action),
            Question::Value => value,
            Question::Features => body.trunk.forward(&mut context, None),
            Question::LogProb(given) => {
                body.range.env_log_prob(given, |raw| self.log_prob(&mut context, raw))
            }
        };
        (answer, context.states_after(action))
    }
}
