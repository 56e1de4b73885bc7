//! A Q for each discrete action.

use rollick_graph::{Tensor, Variable};

use super::OffPolicyNetwork;
use super::body::{Body, refuse_unused};
use super::range::{ActionRange, best_legal};
use super::trunk::Context;
use crate::Result;
use crate::config::check;
use crate::network::builder::Builder;
use crate::network::model::Model;
use crate::network::preprocessor::Preprocessor;
use crate::policy::PolicySpec;

#[derive(Clone)]
pub struct QNetwork {
    body: Body,
    is_dueling: bool,
    /// The chance of a random action while exploring.
    pub epsilon: Variable,
}

impl QNetwork {
    pub fn declare(builder: &mut Builder<'_>, spec: &PolicySpec) -> Result<Self> {
        let preprocessor = Preprocessor::declare(builder, spec)?;
        let epsilon = builder.statistic("epsilon", 1, 0.0);
        Self::on(builder, spec, preprocessor, epsilon)
    }

    /// The same network with weights of its own, which start equal.
    pub fn target(&self, builder: &mut Builder<'_>, spec: &PolicySpec) -> Result<Self> {
        builder.as_target(|builder| {
            Self::on(builder, spec, self.body.preprocessor.clone(), self.epsilon)
        })
    }

    fn on(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
        epsilon: Variable,
    ) -> Result<Self> {
        let Model::Q { dueling, noisy } = spec.model else { unreachable!("another model") };
        let range = ActionRange::choice(spec)?;
        refuse_unused(spec, false, false)?;
        let problem = "has no effect on discrete actions";
        check::that(spec.network.action_bounds.is_none(), "network.action_bounds", problem)?;

        let count = range.choices();
        let mut body =
            Body::declare(builder, spec, preprocessor, range, (count + usize::from(dueling), 1.0))?;
        body.own_noise = 1 + count;
        if noisy {
            body.add_noisy_layers(builder);
        }
        Ok(Self { body, is_dueling: dueling, epsilon })
    }

    /// `[batch, actions]`, with the noise of any noisy layers.
    pub fn action_values(&self, context: &mut Context) -> Tensor {
        self.combine(self.body.forward_noisily(context))
    }

    /// The legal action with the largest value, as `[batch]`.
    pub fn best(values: Tensor, legal: Option<Tensor>) -> Tensor {
        best_legal(values, legal).reshape(&[])
    }

    /// With a dueling head, `Q = V + A − mean A` (Wang et al. 2016).
    fn combine(&self, head: Tensor) -> Tensor {
        let count = self.body.range.choices();
        let own = head.slice(0, count);
        if self.is_dueling { head.slice(count, 1) + own - own.sum() / count as f32 } else { own }
    }
}

impl OffPolicyNetwork for QNetwork {
    fn body(&self) -> &Body {
        &self.body
    }

    fn greedy(&self, context: &mut Context) -> Tensor {
        best_legal(self.combine(self.body.forward(context)), context.legal)
    }

    fn value(&self, context: &mut Context) -> Tensor {
        let values = self.combine(self.body.forward(context));
        values.gather(Self::best(values, context.legal))
    }

    fn judge(&self, context: &mut Context, _: Option<Tensor>) -> (Tensor, Option<Tensor>) {
        (self.action_values(context), None)
    }

    fn uncertainty(&self, context: &mut Context) -> Tensor {
        let (variances, count) = (self.body.head_variances(context), self.body.range.choices());
        let own = variances.slice(0, count).gather(self.greedy(context).reshape(&[]));
        if self.is_dueling { own + variances.slice(count, 1).reshape(&[]) } else { own }
    }

    fn explore(&self, context: &mut Context, uniform: Option<Tensor>) -> Tensor {
        let (uniform, range) = (uniform.expect("numbers to choose by"), &self.body.range);
        let at_random = range.at_random(uniform.slice(1, range.choices()), context.legal);
        let greedy = best_legal(self.action_values(context), context.legal);
        uniform.slice(0, 1).less(self.epsilon.read()).select(at_random, greedy)
    }
}
