//! Update rules, and the variables that they keep.

use crate::{Group, Variable};

/// How a gradient becomes a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// See [`Adam`].
    Adam(Adam),
    /// See [`RmsProp`].
    RmsProp(RmsProp),
}

/// Adam (Kingma and Ba 2015), after clipping the norm of the whole gradient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adam {
    /// The decay rates of the first and second moments.
    pub betas: (f64, f64),
    /// Added to the root of the second moment.
    pub epsilon: f64,
    /// Longer gradients are scaled down to this norm; infinity switches clipping off.
    pub max_norm: f64,
    /// This multiple of each weight is added to its clipped gradient.
    pub l2: f64,
    /// AdamW's: each step shrinks the weights by this multiple of the learning rate.
    pub weight_decay: f64,
}

impl Default for Adam {
    fn default() -> Self {
        let max_norm = f64::INFINITY;
        Self { betas: (0.9, 0.999), epsilon: 1e-8, max_norm, l2: 0.0, weight_decay: 0.0 }
    }
}

/// RMSProp in PyTorch's form, `g / (√v + ε)` with `v` starting at zero, after clipping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RmsProp {
    /// The decay rate of `v`, the mean square.
    pub decay: f64,
    /// Added to the root of the mean square.
    pub epsilon: f64,
    /// Longer gradients are scaled down to this norm; infinity switches clipping off.
    pub max_norm: f64,
    /// This multiple of each weight is added to its clipped gradient.
    pub l2: f64,
    /// Take TensorFlow's form instead: `g / √(v + ε)`, with `v` starting at one.
    pub like_tensorflow: bool,
}

impl Default for RmsProp {
    fn default() -> Self {
        let max_norm = f64::INFINITY;
        Self { decay: 0.99, epsilon: 1e-8, max_norm, l2: 0.0, like_tensorflow: false }
    }
}

impl Rule {
    /// The norm that longer gradients are scaled down to.
    pub fn max_norm(self) -> f64 {
        let (Self::Adam(Adam { max_norm, .. }) | Self::RmsProp(RmsProp { max_norm, .. })) = self;
        max_norm
    }
}

impl From<Adam> for Rule {
    fn from(rule: Adam) -> Self {
        Self::Adam(rule)
    }
}

impl From<RmsProp> for Rule {
    fn from(rule: RmsProp) -> Self {
        Self::RmsProp(rule)
    }
}

/// The gradients and each average are a slot: one group, laid out like the parameters' in turn.
#[derive(Clone, Debug)]
pub(crate) struct OptimizerEntry {
    pub parameters: Vec<Group>,
    pub gradients: Group,
    /// Each parameter, with the variable that holds its gradient.
    pub pairs: Vec<(Variable, Variable)>,
    pub state: RuleState,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum RuleState {
    Adam {
        rule: Adam,
        moments: [Group; 2],
        /// Stops counting at 2²⁴, long after the bias corrections have reached 1.
        steps: Variable,
    },
    RmsProp {
        rule: RmsProp,
        mean_squares: Group,
        /// In TensorFlow's form, the steps so far. All variables start at zero, so `v` is kept
        /// without what is left of its start, which is `decay` to this power.
        steps: Option<Variable>,
    },
}
