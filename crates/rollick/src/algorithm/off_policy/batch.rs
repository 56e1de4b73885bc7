//! What an off-policy algorithm's targets and losses are made from.
//!
//! Actions are raw: a discrete one is its index, and a continuous one is scaled to lie between −1
//! and 1. Actions and noise are `[batch, n]`, and the other tensors are `[batch]`.

use std::cell::Cell;

use rollick_graph::{Tensor, Variable};

use crate::network::Encoded;

/// A sample of replay, as a Bellman target sees it.
#[non_exhaustive]
pub struct Transitions<'a> {
    /// The observations at which the actions were taken.
    pub now: &'a Encoded,
    /// Those actions, before any clipping.
    pub action: Tensor,
    /// The discounted sum of the next `n_steps` rewards, with any bonus.
    pub reward: Tensor,
    /// γⁿ for the n steps that were summed, or 0 where the episode terminated.
    pub discount: Tensor,
    /// Where those steps led.
    pub next: Next<'a>,
    /// A unit normal for each number of an action, drawn anew for each minibatch.
    pub noise: Tensor,
}

/// Applies a function to the next observations.
pub type NextValue<'a> = &'a mut dyn FnMut(&dyn Fn(&Encoded) -> Tensor) -> Tensor;

/// The observations that a target bootstraps from.
pub struct Next<'a> {
    /// Each in its transition's row. Only a target that needs both together should read these:
    /// [`Next::value`] runs once for all steps, and a memory then reads each sequence afresh.
    pub inputs: &'a Encoded,
    pub(crate) value: NextValue<'a>,
}

impl Next<'_> {
    /// A number for each of them, or several, as `value` computes it.
    pub fn value(self, value: impl Fn(&Encoded) -> Tensor) -> Tensor {
        (self.value)(&value)
    }
}

/// A sample of replay, as a loss sees it.
pub struct ReplayBatch<'a> {
    /// The observations at which the actions were taken.
    pub now: &'a Encoded,
    /// Those actions, before any clipping.
    pub action: Tensor,
    /// The observations that the target bootstraps from.
    pub next: &'a Encoded,
    /// The Bellman target. No gradient flows through it.
    pub target: Tensor,
    /// A unit normal for each number of an action, drawn anew for each minibatch.
    pub noise: Tensor,
    /// With prioritised replay, each sample's importance weight.
    pub(crate) weights: Option<Tensor>,
    /// The size of each sample's error, once a loss has taken it.
    pub(crate) errors: Cell<Option<Tensor>>,
}

impl ReplayBatch<'_> {
    /// The mean of `loss(estimate − target)`, summed over the estimates. With prioritised replay,
    /// the mean is weighted, and the errors become the new priorities.
    #[track_caller]
    pub fn td_loss(&self, estimates: &[Tensor], loss: impl Fn(Tensor) -> Tensor) -> Tensor {
        let errors = || estimates.iter().map(|&estimate| estimate - self.target);
        self.prioritize_by(errors().map(Tensor::abs).sum::<Tensor>() / estimates.len() as f32);
        self.weighted_mean(errors().map(loss).sum())
    }

    /// Like [`ReplayBatch::td_loss`], for estimates that are `[batch, quantiles]` and a target that
    /// is `[batch, atoms]`. It is the quantile Huber loss (Dabney et al. 2018, equation 10), summed
    /// over the quantiles and averaged over the atoms.
    #[track_caller]
    pub fn quantile_loss(&self, estimates: &[Tensor]) -> Tensor {
        let errors = estimates.iter().map(|&own| (own.mean() - self.target.mean()).abs());
        self.prioritize_by(errors.sum::<Tensor>() / estimates.len() as f32);

        let levels = estimates.iter().flat_map(|own| {
            let count = own.shape().size();
            (0..count).map(move |index| (index as f32 + 0.5) / count as f32)
        });
        let levels = Tensor::constant(&Vec::from_iter(levels));
        let errors = self.target.with_last_axis() - Tensor::concat(estimates);
        let weights = (levels - errors.less(0.0)).abs();
        self.weighted_mean((weights * huber(errors)).sum().mean())
    }

    /// With prioritised replay, makes these the samples' new priorities.
    pub fn prioritize_by(&self, priorities: Tensor) {
        self.errors.set(Some(priorities));
    }

    fn weighted_mean(&self, losses: Tensor) -> Tensor {
        self.weights.map_or(losses, |weights| weights * losses).batch_mean()
    }
}

/// Half the square within ±1, and linear beyond.
pub fn huber(error: Tensor) -> Tensor {
    // The gradient through `inner` would be zero, but not free.
    let inner = error.clamp(-1.0, 1.0).stop_gradient();
    inner * (error - 0.5 * inner)
}

/// Every step of the latest episodes.
pub struct EpisodeBatch<'a> {
    /// The observations at which the actions were taken.
    pub now: &'a Encoded,
    /// Those actions, before any clipping.
    pub action: Tensor,
    /// The discounted sum of the rewards to the episode's end.
    pub returns: Tensor,
}

/// A scalar to minimise, and named scalars that are the metrics `train/NAME`.
pub struct Loss {
    pub(crate) value: Tensor,
    /// The name of the whole, if it has one.
    pub(crate) name: Option<&'static str>,
    pub(crate) statistics: Vec<(&'static str, Tensor)>,
    pub(crate) assignments: Vec<(Variable, Tensor)>,
    pub(crate) range: Option<(Variable, Tensor)>,
}

impl Loss {
    /// A loss that is a metric too.
    pub fn named(name: &'static str, value: Tensor) -> Self {
        Self { name: Some(name), ..Self::unnamed(value) }
    }

    /// A loss whose value says nothing of interest.
    pub fn unnamed(value: Tensor) -> Self {
        Self { value, name: None, statistics: Vec::new(), assignments: Vec::new(), range: None }
    }

    /// Names another tensor, whose mean over the batch is a metric.
    pub fn with_statistic(mut self, name: &'static str, value: Tensor) -> Self {
        let mean = if value.shape().is_batched() { value.batch_mean() } else { value };
        self.statistics.push((name, mean));
        self
    }

    /// Gives variables new values whenever the step is taken, as running statistics need.
    pub fn assigning(self, assignments: Vec<(Variable, Tensor)>) -> Self {
        Self { assignments, ..self }
    }

    /// Makes the step widen `range`, which is `[least, greatest]`, to take in each row's value.
    pub fn widening(self, range: Variable, values: Tensor) -> Self {
        Self { range: Some((range, values)), ..self }
    }

    pub(crate) fn metrics(&self) -> impl Iterator<Item = (String, Tensor)> {
        let own = self.name.map(|name| (name, self.value));
        own.into_iter()
            .chain(self.statistics.clone())
            .map(|(name, value)| (format!("train/{name}"), value))
    }
}
