//! An actor of bounded continuous actions, and critics that value any such action.

use std::f32::consts::LN_2;

use rollick_graph::{Group, Tensor, Variable};

use super::OffPolicyNetwork;
use super::body::{Body, refuse_unused};
use super::range::ActionRange;
use super::trunk::{Context, Extras, Trunk};
use crate::Result;
use crate::config::check;
use crate::network::ACTION_HEAD_GAIN;
use crate::network::builder::{Builder, Dense, Start};
use crate::network::distribution::{HALF_LOG_TAU, state_dependent_log_std, state_dependent_noise};
use crate::network::model::Model;
use crate::network::preprocessor::Preprocessor;
use crate::policy::PolicySpec;

const LOG_STD_RANGE: (f32, f32) = (-20.0, 2.0);
/// With state-dependent noise, an unbounded mean can drift where tanh has no slope.
const MEAN_LIMIT: f32 = 2.0;

#[derive(Clone)]
pub struct ActorAndCritics {
    body: Body,
    spread: Spread,
    critics: Vec<(Trunk, Dense)>,
    pub critic_weights: Group,
}

/// Where the deviation of the Gaussian before the tanh comes from.
#[derive(Clone, Copy)]
enum Spread {
    None,
    /// The second half of the head, plus a constant.
    Head(f32),
    /// The log deviations of gSDE's matrix.
    StateDependent(Variable),
}

impl ActorAndCritics {
    pub fn declare(builder: &mut Builder<'_>, spec: &PolicySpec) -> Result<Self> {
        let preprocessor = Preprocessor::declare(builder, spec)?;
        let mut network = Self::on(builder, spec, preprocessor)?;
        network.body.add_noise(builder, spec);
        Ok(network)
    }

    /// The same network with weights of its own, which start equal.
    pub fn target(&self, builder: &mut Builder<'_>, spec: &PolicySpec) -> Result<Self> {
        builder.as_target(|builder| Self::on(builder, spec, self.body.preprocessor.clone()))
    }

    fn on(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
    ) -> Result<Self> {
        let range = ActionRange::bounded(spec)?;
        let (width, is_stochastic) = (range.width(), matches!(spec.model, Model::Squashed { .. }));
        refuse_unused(spec, true, is_stochastic)?;

        let outputs = if is_stochastic && !spec.model.uses_sde() { 2 * width } else { width };
        let mut body =
            Body::declare(builder, spec, preprocessor, range, (outputs, ACTION_HEAD_GAIN))?;
        let log_std = |default| spec.network.log_std_init.unwrap_or(default) as f32;
        let spread;
        (spread, body.own_noise) = match spec.model {
            Model::Squashed { use_sde: true } => {
                let (dims, start) = ([width, body.trunk.width()], Start::Constant(log_std(-3.0)));
                (
                    Spread::StateDependent(builder.weight("action.log_std", &dims, start)),
                    dims[0] * dims[1],
                )
            }
            Model::Squashed { use_sde: false } => {
                check::within(
                    "network.log_std_init",
                    log_std(0.0),
                    LOG_STD_RANGE.0..=LOG_STD_RANGE.1,
                )?;
                (Spread::Head(log_std(0.0)), width)
            }
            _ => (Spread::None, 0),
        };
        body.has_density = is_stochastic;

        let (critic_weights, plan) = (builder.start_group(), spec.network.own_critic());
        let extras = Extras { recalled: body.recalled(), beside: width, bottleneck: None };
        let count = if spec.model == (Model::Deterministic { twin: false }) { 1 } else { 2 };
        let critics = ["critic", "twin"][..count].iter().map(|name| {
            let trunk = Trunk::declare(
                builder,
                name,
                &plan,
                &body.preprocessor,
                extras,
                &mut body.state_widths,
            )?;
            let head = builder.dense(&format!("{name}.head"), trunk.width(), 1, 1.0);
            Ok((trunk, head))
        });
        let critics = critics.collect::<Result<_>>()?;
        Ok(Self { body, spread, critics, critic_weights })
    }

    /// Each critic's value of a raw action.
    pub fn action_values(&self, context: &mut Context, action: Tensor) -> Vec<Tensor> {
        let value = |(trunk, head): &(Trunk, Dense)| {
            head.forward(trunk.forward(context, Some(action))).reshape(&[])
        };
        self.critics.iter().map(value).collect()
    }

    /// The smallest of [`ActorAndCritics::action_values`].
    pub fn cautious_value(&self, context: &mut Context, action: Tensor) -> Tensor {
        self.action_values(context, action).into_iter().reduce(Tensor::min).expect("a critic")
    }

    /// A raw action and its log-density, differentiably, from a unit normal for each number.
    pub fn reparameterised(&self, context: &mut Context, normal: Tensor) -> (Tensor, Tensor) {
        let (mean, log_std) = self.gaussian(self.body.forward(context), context);
        let unsquashed = mean + log_std.exp() * normal;
        (unsquashed.tanh(), squashed_log_prob(unsquashed, normal, log_std))
    }

    /// The mean before the tanh.
    fn mean(&self, head: Tensor) -> Tensor {
        let mean = head.slice(0, self.body.range.width());
        if let Spread::StateDependent(_) = self.spread {
            mean.clamp(-MEAN_LIMIT, MEAN_LIMIT)
        } else {
            mean
        }
    }

    /// The mean and the log deviation before the tanh.
    fn gaussian(&self, head: Tensor, context: &mut Context) -> (Tensor, Tensor) {
        let width = self.body.range.width();
        let log_std = match self.spread {
            Spread::Head(start) => {
                (head.slice(width, width) + start).clamp(LOG_STD_RANGE.0, LOG_STD_RANGE.1)
            }
            Spread::StateDependent(log_std) => {
                state_dependent_log_std(log_std, self.body.trunk.forward(context, None))
            }
            Spread::None => unreachable!("a deterministic actor has no Gaussian"),
        };
        (self.mean(head), log_std)
    }
}

/// The log-density of `tanh u`, where `u` lies `normal` deviations from its mean.
fn squashed_log_prob(u: Tensor, normal: Tensor, log_std: Tensor) -> Tensor {
    let log_slope = 2.0 * (LN_2 - u - (-2.0 * u).softplus());
    -(0.5 * normal.square() + log_std + HALF_LOG_TAU + log_slope).sum()
}

impl OffPolicyNetwork for ActorAndCritics {
    fn body(&self) -> &Body {
        &self.body
    }

    fn greedy(&self, context: &mut Context) -> Tensor {
        self.mean(self.body.forward(context)).tanh()
    }

    fn value(&self, context: &mut Context) -> Tensor {
        let action = self.greedy(context);
        self.cautious_value(context, action)
    }

    fn judge(&self, context: &mut Context, action: Option<Tensor>) -> (Tensor, Option<Tensor>) {
        let best = self.greedy(context);
        let values = self.action_values(context, action.unwrap_or(best));
        let values: Vec<_> = values.into_iter().map(Tensor::with_last_axis).collect();
        (best, Some(Tensor::concat(&values)))
    }

    fn explore(&self, context: &mut Context, normal: Option<Tensor>) -> Tensor {
        let features = self.body.trunk.forward(context, None);
        let head = self.body.forward_noisily(context);
        let deviation = normal.map(|normal| match self.spread {
            Spread::StateDependent(log_std) => state_dependent_noise(log_std, normal, features),
            _ => self.gaussian(head, context).1.exp() * normal,
        });
        deviation.map_or(self.mean(head), |deviation| self.mean(head) + deviation).tanh()
    }

    fn log_prob(&self, context: &mut Context, action: Tensor) -> Tensor {
        let (mean, log_std) = self.gaussian(self.body.forward(context), context);
        let inside = action.clamp(f32::EPSILON - 1.0, 1.0 - f32::EPSILON);
        let unsquashed = 0.5 * ((1.0 + inside).log() - (1.0 - inside).log());
        squashed_log_prob(unsquashed, (unsquashed - mean) / log_std.exp(), log_std)
    }
}
