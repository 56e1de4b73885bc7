//! A Q for each discrete action.

use rollick_graph::{Group, Tensor};

use super::actor::{Actor, Weights, refuse_unused};
use super::interface::OffPolicyNetwork;
use super::range::{ActionRange, best_legal};
use crate::Result;
use crate::network::builder::Builder;
use crate::network::inputs::Encoded;
use crate::network::preprocessor::Preprocessor;
use crate::network::spec::{Model, PolicySpec};

/// A Q for each discrete action.
pub struct QNetwork {
    /// All of its weights.
    pub weights: Group,
    actor: Actor,
    is_dueling: bool,
    n_quantiles: usize,
}

impl QNetwork {
    pub(crate) fn declare(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
    ) -> Result<Self> {
        let Model::Q { dueling, noisy, .. } = spec.model else { unreachable!("another model") };
        let range = ActionRange::choice(spec)?;
        refuse_unused(spec, false, false)?;

        let (count, n_quantiles) = (range.choices(), spec.model.n_quantiles()?);
        let outputs = n_quantiles * (count + usize::from(dueling));
        let mut actor = Actor::declare(builder, spec, preprocessor, range, (outputs, 1.0))?;
        actor.own_noise = 1 + count;
        if noisy {
            actor.add_noisy_layers(builder);
        }
        Ok(Self { weights: actor.weights, actor, is_dueling: dueling, n_quantiles })
    }

    /// `[batch, actions]`, with the noise of any noisy layers.
    pub fn q_values(&self, inputs: &Encoded) -> Tensor {
        self.values(inputs, Weights::Noisy)
    }

    /// The quantiles of one action's return, as `[batch, n]`. A plain network has one.
    pub fn quantiles(&self, inputs: &Encoded, action: Tensor) -> Tensor {
        let all = self.combine(self.actor.outputs(inputs, Weights::Noisy));
        all.gather(action).reshape(&[self.n_quantiles])
    }

    /// The legal action with the largest value, as `[batch]`.
    pub fn best(values: Tensor, legal: Option<Tensor>) -> Tensor {
        best_legal(values, legal).reshape(&[])
    }

    fn values(&self, inputs: &Encoded, weights: Weights) -> Tensor {
        self.mean(self.combine(self.actor.outputs(inputs, weights)))
    }

    /// With a dueling head, `Q = V + A − mean A` (Wang et al. 2016), for each quantile.
    fn combine(&self, head: Tensor) -> Tensor {
        let (head, count) = (self.by_quantile(head), self.actor.range.choices());
        let own = head.slice(0, count);
        let mean = || own.sum().with_last_axis() / count as f32;
        if self.is_dueling { head.slice(count, 1) + own - mean() } else { own }
    }

    /// The head's outputs with a first axis for the quantiles, if there are several.
    fn by_quantile(&self, head: Tensor) -> Tensor {
        match self.n_quantiles {
            1 => head,
            count => head.reshape(&[count, head.shape().size() / count]),
        }
    }

    /// The mean along that axis.
    fn mean(&self, by_quantile: Tensor) -> Tensor {
        match self.n_quantiles {
            1 => by_quantile,
            _ => by_quantile.swap_axes().mean(),
        }
    }
}

impl OffPolicyNetwork for QNetwork {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn greedy(&self, inputs: &Encoded) -> Tensor {
        best_legal(self.values(inputs, Weights::Clean), inputs.0.legal)
    }

    fn value(&self, inputs: &Encoded) -> Tensor {
        let values = self.values(inputs, Weights::Clean);
        values.gather(Self::best(values, inputs.0.legal))
    }

    fn preferences_and_values(&self, inputs: &Encoded) -> (Tensor, Option<Tensor>) {
        (self.q_values(inputs), None)
    }

    fn uncertainty(&self, inputs: &Encoded) -> Tensor {
        let variances = self.mean(self.by_quantile(self.actor.head_variances(inputs)));
        let (variances, count) = (variances / self.n_quantiles as f32, self.actor.range.choices());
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
