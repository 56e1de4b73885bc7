//! Normalised advantage functions (Gu et al. 2016): `Q = V − ½ (a − μ)ᵀ P (a − μ)`, with `P = L Lᵀ`.

use rollick_graph::{Group, Tensor};

use super::actor::{Actor, Weights, refuse_unused};
use super::interface::OffPolicyNetwork;
use super::range::ActionRange;
use crate::Result;
use crate::network::builder::Builder;
use crate::network::config::ACTION_HEAD_GAIN;
use crate::network::distribution::HALF_LOG_TAU;
use crate::network::inputs::Encoded;
use crate::network::preprocessor::Preprocessor;
use crate::network::slices::slicer;
use crate::network::spec::{Model, NafPolicy, PolicySpec};
use crate::settings::check;

/// The head, and the graph that samples from it, grow with the square of this.
const MAX_ACTIONS: usize = 128;
/// The policy gradient grows as 1/σ, so a deviation that could vanish would end the run.
const LOG_STD_RANGE: (f32, f32) = (-5.0, 2.0);

/// A Q that is quadratic in continuous actions between −1 and 1.
pub struct Quadratic {
    /// All of its weights.
    pub weights: Group,
    actor: Actor,
    policy: NafPolicy,
    temperature: f32,
    log_std_init: f32,
    has_baseline: bool,
    learns_q: bool,
}

/// The head's outputs for a batch.
pub struct Parabola {
    /// V, as `[batch]`.
    pub value: Tensor,
    /// μ, the best action.
    pub mean: Tensor,
    /// Each column of `L` from its diagonal down.
    columns: Vec<Tensor>,
    /// The upper triangular `R` whose `RᵀR` is the policy's precision, as rows from the diagonal on.
    root: Vec<Tensor>,
    /// A second value, `[batch]`.
    pub baseline: Option<Tensor>,
}

impl Quadratic {
    pub(crate) fn declare(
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
        let mut actor =
            Actor::declare(builder, spec, preprocessor, range, (outputs, ACTION_HEAD_GAIN))?;
        actor.has_density = policy != NafPolicy::Deterministic;
        actor.own_noise = usize::from(actor.has_density) * n;

        let log_std_init = spec.network.log_std_init.unwrap_or(-1.0) as f32;
        check::within("network.log_std_init", log_std_init, LOG_STD_RANGE.0..=LOG_STD_RANGE.1)?;
        Ok(Self {
            weights: actor.weights,
            actor,
            policy,
            temperature: temperature as f32,
            log_std_init,
            has_baseline,
            learns_q,
        })
    }

    /// What it says of a batch.
    pub fn parabola(&self, inputs: &Encoded) -> Parabola {
        self.read(self.actor.outputs(inputs, Weights::Clean))
    }

    fn read(&self, head: Tensor) -> Parabola {
        let (n, mut next) = (self.actor.range.width(), slicer(head));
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
    /// Q of an action, as `[batch]`.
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
        (1.0 / diagonal(&self.root)).mean()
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
    0.5 * terms.sum::<Tensor>()
}

fn diagonal(rows: &[Tensor]) -> Tensor {
    Tensor::concat(&rows.iter().map(|row| row.slice(0, 1)).collect::<Vec<_>>())
}

impl OffPolicyNetwork for Quadratic {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn greedy(&self, inputs: &Encoded) -> Tensor {
        self.parabola(inputs).mean
    }

    /// Without Q-learning, V is untrained, but a baseline head is fitted to returns.
    fn value(&self, inputs: &Encoded) -> Tensor {
        let parabola = self.parabola(inputs);
        parabola.baseline.filter(|_| !self.learns_q).unwrap_or(parabola.value)
    }

    fn preferences_and_values(&self, inputs: &Encoded) -> (Tensor, Option<Tensor>) {
        let parabola = self.parabola(inputs);
        let value =
            parabola.action_value(inputs.0.action.unwrap_or(parabola.mean).clamp(-1.0, 1.0));
        (parabola.mean, Some(value.with_last_axis()))
    }

    fn explore(&self, inputs: &Encoded, normal: Option<Tensor>) -> Tensor {
        let parabola = self.read(self.actor.outputs(inputs, Weights::Noisy));
        normal.map_or(parabola.mean, |normal| parabola.sample(normal))
    }

    fn log_prob(&self, inputs: &Encoded, action: Tensor) -> Tensor {
        self.parabola(inputs).log_prob(action)
    }
}
