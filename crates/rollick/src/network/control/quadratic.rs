//! Normalised advantage functions (Gu et al. 2016): `Q = V − ½ (a − μ)ᵀ P (a − μ)`, with `P = L Lᵀ`.

use rollick_graph::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::OffPolicyNetwork;
use super::body::{Body, refuse_unused};
use super::range::ActionRange;
use super::trunk::Context;
use crate::Result;
use crate::config::check;
use crate::network::ACTION_HEAD_GAIN;
use crate::network::builder::Builder;
use crate::network::distribution::HALF_LOG_TAU;
use crate::network::model::Model;
use crate::network::preprocessor::Preprocessor;
use crate::policy::PolicySpec;

/// The head, and the graph that samples from it, grow with the square of this.
const MAX_ACTIONS: usize = 128;
/// The policy gradient grows as 1/σ, so a deviation that could vanish would end the run.
const LOG_STD_RANGE: (f32, f32) = (-5.0, 2.0);

/// How NAF acts while it explores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NafPolicy {
    /// μ, with `[noise]`.
    Deterministic,
    /// A Gaussian around μ, with deviations from a head of their own.
    Gaussian,
    /// A Gaussian around μ, with the covariance `temperature` × P⁻¹.
    Boltzmann,
}

#[derive(Clone)]
pub struct Quadratic {
    body: Body,
    policy: NafPolicy,
    temperature: f32,
    log_std_init: f32,
    has_baseline: bool,
    learns_q: bool,
}

/// The head's outputs for a batch.
pub struct Parabola {
    /// `[batch]`
    pub value: Tensor,
    pub mean: Tensor,
    /// Each column of `L` from its diagonal down.
    columns: Vec<Tensor>,
    /// The upper triangular `R` whose `RᵀR` is the policy's precision, as rows from the diagonal on.
    root: Vec<Tensor>,
    /// A second value, `[batch]`.
    pub baseline: Option<Tensor>,
}

impl Quadratic {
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
        let Model::Quadratic { policy, temperature, has_baseline, learns_q } = spec.model else {
            unreachable!("another model")
        };
        let range = ActionRange::bounded(spec)?;
        let (n, has_deviations) = (range.width(), policy == NafPolicy::Gaussian);
        refuse_unused(spec, false, has_deviations)?;
        let problem = format!("is naf, which takes at most {MAX_ACTIONS} actions; use sac");
        check::that(n <= MAX_ACTIONS, "algo.name", problem)?;

        let outputs =
            1 + n + n * (n + 1) / 2 + usize::from(has_deviations) * n + usize::from(has_baseline);
        let mut body =
            Body::declare(builder, spec, preprocessor, range, (outputs, ACTION_HEAD_GAIN))?;
        body.has_density = policy != NafPolicy::Deterministic;
        body.own_noise = usize::from(body.has_density) * n;

        let log_std_init = spec.network.log_std_init.unwrap_or(-1.0) as f32;
        check::within("network.log_std_init", log_std_init, LOG_STD_RANGE.0..=LOG_STD_RANGE.1)?;
        Ok(Self {
            body,
            policy,
            temperature: temperature as f32,
            log_std_init,
            has_baseline,
            learns_q,
        })
    }

    pub fn parabola(&self, context: &mut Context) -> Parabola {
        self.read(self.body.forward(context))
    }

    fn read(&self, head: Tensor) -> Parabola {
        let (n, mut end) = (self.body.range.width(), 0);
        let mut next = |len| {
            end += len;
            head.slice(end - len, len)
        };

        let (value, mean) = (next(1).reshape(&[]), next(n).tanh());
        let column = |below: usize| {
            let parts: Vec<_> =
                [next(1).exp()].into_iter().chain((below > 0).then(|| next(below))).collect();
            Tensor::concat(&parts)
        };
        let columns: Vec<_> = (0..n).rev().map(column).collect();

        let root = match self.policy {
            NafPolicy::Gaussian => {
                let log_std = |head: Tensor| {
                    (head + self.log_std_init).clamp(LOG_STD_RANGE.0, LOG_STD_RANGE.1)
                };
                (0..n).map(|_| (-log_std(next(1))).exp()).collect()
            }
            _ => columns.iter().map(|&column| column / self.temperature.sqrt()).collect(),
        };
        Parabola {
            value,
            mean,
            columns,
            root,
            baseline: self.has_baseline.then(|| next(1).reshape(&[])),
        }
    }
}

impl Parabola {
    pub fn action_value(&self, action: Tensor) -> Tensor {
        self.value - half_square(&self.columns, action - self.mean)
    }

    /// The log-density of a raw action before any clipping.
    pub fn log_prob(&self, action: Tensor) -> Tensor {
        (diagonal(&self.root).log() - HALF_LOG_TAU).sum()
            - half_square(&self.root, action - self.mean)
    }

    /// The mean of `P`'s diagonal.
    pub fn precision(&self) -> Tensor {
        Tensor::concat(&self.columns).square().sum() / self.columns.len() as f32
    }

    /// The mean deviation of each action, given the later ones.
    pub fn deviation(&self) -> Tensor {
        (1.0 / diagonal(&self.root)).sum() / self.root.len() as f32
    }

    /// `μ + R⁻¹ε`, by back substitution.
    fn sample(&self, normal: Tensor) -> Tensor {
        let mut offsets: Vec<Tensor> = Vec::new();
        for (index, row) in self.root.iter().enumerate().rev() {
            let (mut rest, later) = (normal.slice(index, 1), row.shape().size() - 1);
            if later > 0 {
                rest = rest - (row.slice(1, later) * Tensor::concat(&offsets)).sum();
            }
            offsets.insert(0, rest / row.slice(0, 1));
        }
        self.mean + Tensor::concat(&offsets)
    }
}

/// `½ ‖R d‖²`, for rows of `R` that start at the diagonal.
fn half_square(rows: &[Tensor], d: Tensor) -> Tensor {
    let terms = rows
        .iter()
        .enumerate()
        .map(|(index, &row)| (row * d.slice(index, row.shape().size())).sum().square());
    0.5 * terms.reduce(|sum, term| sum + term).expect("an action has numbers")
}

fn diagonal(rows: &[Tensor]) -> Tensor {
    Tensor::concat(&rows.iter().map(|row| row.slice(0, 1)).collect::<Vec<_>>())
}

impl OffPolicyNetwork for Quadratic {
    fn body(&self) -> &Body {
        &self.body
    }

    fn greedy(&self, context: &mut Context) -> Tensor {
        self.parabola(context).mean
    }

    /// Without Q-learning, V is untrained, but a baseline head is fitted to returns.
    fn value(&self, context: &mut Context) -> Tensor {
        let parabola = self.parabola(context);
        parabola.baseline.filter(|_| !self.learns_q).unwrap_or(parabola.value)
    }

    fn judge(&self, context: &mut Context, action: Option<Tensor>) -> (Tensor, Option<Tensor>) {
        let parabola = self.parabola(context);
        let value = parabola.action_value(action.unwrap_or(parabola.mean).clamp(-1.0, 1.0));
        (parabola.mean, Some(value.with_last_axis()))
    }

    fn explore(&self, context: &mut Context, normal: Option<Tensor>) -> Tensor {
        let parabola = self.read(self.body.forward_noisily(context));
        normal.map_or(parabola.mean, |normal| parabola.sample(normal))
    }

    fn log_prob(&self, context: &mut Context, action: Tensor) -> Tensor {
        self.parabola(context).log_prob(action)
    }
}
