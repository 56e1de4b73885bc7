//! A Q for each discrete action.

use rollick_graph::{Group, Tensor};

use super::actor::{Actor, Weights, refuse_unused};
use super::interface::OffPolicyNetwork;
use super::range::{ActionRange, best_legal};
use crate::Result;
use crate::network::builder::Builder;
use crate::network::inputs::Encoded;
use crate::network::preprocessor::Preprocessor;
use crate::network::spec::PolicySpec;
use crate::settings::check;

/// A Q for each discrete action.
pub struct QNetwork {
    /// All of its weights.
    pub weights: Group,
    actor: Actor,
    is_dueling: bool,
}

impl QNetwork {
    pub(crate) fn declare(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
        dueling: bool,
        noisy: bool,
    ) -> Result<Self> {
        let range = ActionRange::choice(spec)?;
        refuse_unused(spec, false, false)?;
        let problem = "has no effect on discrete actions";
        check::that(spec.network.action_bounds.is_none(), "network.action_bounds", problem)?;

        let count = range.choices();
        let mut actor = Actor::declare(
            builder,
            spec,
            preprocessor,
            range,
            (count + usize::from(dueling), 1.0),
        )?;
        actor.own_noise = 1 + count;
        if noisy {
            actor.add_noisy_layers(builder);
        }
        Ok(Self { weights: actor.weights, actor, is_dueling: dueling })
    }

    /// `[batch, actions]`, with the noise of any noisy layers.
    pub fn q_values(&self, inputs: &Encoded) -> Tensor {
        self.combine(self.actor.outputs(inputs, Weights::Noisy))
    }

    /// The legal action with the largest value, as `[batch]`.
    pub fn best(values: Tensor, legal: Option<Tensor>) -> Tensor {
        best_legal(values, legal).reshape(&[])
    }

    /// With a dueling head, `Q = V + A − mean A` (Wang et al. 2016).
    fn combine(&self, head: Tensor) -> Tensor {
        let count = self.actor.range.choices();
        let own = head.slice(0, count);
        if self.is_dueling { head.slice(count, 1) + own - own.sum() / count as f32 } else { own }
    }
}

impl OffPolicyNetwork for QNetwork {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn greedy(&self, inputs: &Encoded) -> Tensor {
        best_legal(self.combine(self.actor.outputs(inputs, Weights::Clean)), inputs.0.legal)
    }

    fn value(&self, inputs: &Encoded) -> Tensor {
        let values = self.combine(self.actor.outputs(inputs, Weights::Clean));
        values.gather(Self::best(values, inputs.0.legal))
    }

    fn preferences_and_values(&self, inputs: &Encoded) -> (Tensor, Option<Tensor>) {
        (self.q_values(inputs), None)
    }

    fn uncertainty(&self, inputs: &Encoded) -> Tensor {
        let (variances, count) = (self.actor.head_variances(inputs), self.actor.range.choices());
        let own = variances.slice(0, count).gather(self.greedy(inputs).reshape(&[]));
        if self.is_dueling { own + variances.slice(count, 1).reshape(&[]) } else { own }
    }

    fn explore(&self, inputs: &Encoded, uniform: Option<Tensor>) -> Tensor {
        let (uniform, range) = (uniform.expect("numbers to choose by"), &self.actor.range);
        let at_random = range.at_random(uniform.slice(1, range.choices()), inputs.0.legal);
        let greedy = best_legal(self.q_values(inputs), inputs.0.legal);
        let epsilon = self.actor.epsilon.expect("the network that acts");
        uniform.slice(0, 1).less(epsilon.read()).select(at_random, greedy)
    }
}
