//! What an on-policy algorithm's losses are made from, and what they are.

use rollick_graph::{Tensor, Variable};

/// Keeps the ratio finite. Capping it lower would lift the penalty on negative advantages.
const MAX_LOG_RATIO: f32 = 20.0;

/// A minibatch of a rollout, with what the network now says of it. Every tensor is `[batch]`.
#[derive(Clone, Copy)]
pub struct RolloutBatch<'a> {
    /// log π of the action that was taken, under the present weights.
    pub log_prob: Tensor,
    /// The same when it was taken.
    pub old_log_prob: Tensor,
    /// That action's advantage, rescaled as the settings ask.
    pub advantage: Tensor,
    /// The policy's entropy, measured as the settings ask. It is 0 if they stop its gradient.
    pub entropy: Tensor,
    /// The critic's present estimate: V, or with a Q head the action's Q.
    pub value: Tensor,
    /// V when the action was taken.
    pub old_value: Tensor,
    /// The critic's target.
    pub returns: Tensor,
    pub(crate) scheduled: &'a [(&'static str, Variable)],
}

impl RolloutBatch<'_> {
    /// The logarithm of [`RolloutBatch::ratio`].
    pub fn log_ratio(&self) -> Tensor {
        (self.log_prob - self.old_log_prob).min(MAX_LOG_RATIO)
    }

    /// ρ: how many times more likely the action has become since it was taken.
    pub fn ratio(&self) -> Tensor {
        self.log_ratio().exp()
    }

    /// The present value of a setting that was given to
    /// [`Optimization::schedule`](super::Optimization::schedule).
    #[track_caller]
    pub fn scheduled(&self, name: &str) -> Tensor {
        let found = self.scheduled.iter().find(|(own, _)| *own == name);
        found.expect("a name that was given to Optimization::schedule").1.read()
    }
}

/// The terms of an on-policy loss, for each sample. Their weighted means are added up.
pub struct Losses {
    pub(crate) policy: Tensor,
    pub(crate) entropy: Tensor,
    pub(crate) value: Tensor,
    pub(crate) value_weight: f32,
    pub(crate) statistics: Vec<(&'static str, Tensor)>,
}

impl Losses {
    /// The policy's loss, the entropy's, which `ent_coef` weighs, and the critic's with its weight.
    ///
    /// A critic that is trained separately minimises its own term, without the weight.
    pub fn new(policy: Tensor, entropy: Tensor, (weight, value): (f64, Tensor)) -> Self {
        Self { policy, entropy, value, value_weight: weight as f32, statistics: Vec::new() }
    }

    /// Names another number for each sample. Its mean is the metric `train/NAME`.
    pub fn with_statistic(mut self, name: &'static str, values: Tensor) -> Self {
        self.statistics.push((name, values));
        self
    }
}
