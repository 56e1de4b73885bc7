//! What an off-policy algorithm's targets and losses are made from.
//!
//! Actions are raw: a discrete one is its index, and a continuous one is scaled to lie between −1
//! and 1. Actions and noise are `[batch, n]`, and the other tensors are `[batch]`.

use std::cell::Cell;

use rollick_graph::Tensor;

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

type Value<'a> = &'a dyn Fn(&Encoded) -> Tensor;

/// The observations that a target bootstraps from.
pub struct Next<'a>(pub(crate) &'a mut dyn FnMut(Value<'_>) -> Tensor);

impl Next<'_> {
    /// One number for each of them, as `value` computes it.
    pub fn value(self, value: impl Fn(&Encoded) -> Tensor) -> Tensor {
        self.0(&value)
    }
}

/// A sample of replay, as a loss sees it.
pub struct ReplayBatch<'a> {
    /// The observations at which the actions were taken.
    pub now: &'a Encoded,
    /// Those actions, before any clipping.
    pub action: Tensor,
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
        let total = |measure: &dyn Fn(Tensor) -> Tensor| {
            let each = estimates.iter().map(|&estimate| measure(estimate - self.target));
            each.reduce(|sum, term| sum + term).expect("at least one estimate")
        };
        self.errors.set(Some(total(&Tensor::abs) / estimates.len() as f32));

        let losses = total(&loss);
        self.weights.map_or(losses, |weights| weights * losses).batch_mean()
    }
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
}

impl Loss {
    /// A loss that is a metric too.
    pub fn named(name: &'static str, value: Tensor) -> Self {
        Self { name: Some(name), ..Self::unnamed(value) }
    }

    /// A loss whose value says nothing of interest.
    pub fn unnamed(value: Tensor) -> Self {
        Self { value, name: None, statistics: Vec::new() }
    }

    /// Names another tensor, whose mean over the batch is a metric.
    pub fn with_statistic(mut self, name: &'static str, value: Tensor) -> Self {
        let mean = if value.shape().is_batched() { value.batch_mean() } else { value };
        self.statistics.push((name, mean));
        self
    }

    pub(crate) fn metrics(&self) -> impl Iterator<Item = (String, Tensor)> {
        let own = self.name.map(|name| (name, self.value));
        own.into_iter()
            .chain(self.statistics.clone())
            .map(|(name, value)| (format!("train/{name}"), value))
    }
}
