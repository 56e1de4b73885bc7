//! The `[optimizer]` table.

use rollick_graph::{Adam, RmsProp, Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::settings::check;

/// How gradients become steps of the actor and the critics. The defaults are PyTorch's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OptimizerConfig {
    /// The update rule.
    pub kind: OptimizerKind,
    /// What keeps a step finite where the gradient has been zero.
    pub eps: f64,
    /// Adam's decay rates, of the gradient's mean and of its mean square.
    pub betas: [f64; 2],
    /// RMSProp's decay rate of the mean square.
    pub alpha: f64,
    /// How strongly weights are drawn to zero; by default 0.01 for AdamW, and else 0.
    pub weight_decay: Option<f64>,
}

/// An update rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OptimizerKind {
    /// Adam, with any weight decay added to the gradient.
    Adam,
    /// Adam, with the weight decay apart from the gradient (Loshchilov and Hutter 2019).
    Adamw,
    /// RMSProp as in PyTorch.
    Rmsprop,
    /// RMSProp as in TensorFlow: the mean square starts at 1, and `eps` is under the root.
    RmspropTf,
}

impl Default for OptimizerConfig {
    fn default() -> Self {
        let (kind, betas) = (OptimizerKind::Adam, [0.9, 0.999]);
        Self { kind, eps: 1e-8, betas, alpha: 0.99, weight_decay: None }
    }
}

impl OptimizerConfig {
    pub(crate) fn decay_of_weights(&self) -> f64 {
        self.weight_decay.unwrap_or(if self.kind == OptimizerKind::Adamw { 0.01 } else { 0.0 })
    }

    /// The table's rule if there is a table, with the algorithm's limit on the gradient's norm.
    pub(crate) fn or(table: Option<Self>, algorithms: Rule) -> Rule {
        let Some(table @ Self { kind, eps: epsilon, betas, alpha, .. }) = table else {
            return algorithms;
        };
        let (max_norm, weight_decay) = (algorithms.max_norm(), table.decay_of_weights());
        let adam = Adam { betas: betas.into(), epsilon, max_norm, ..Adam::default() };
        let rms_prop =
            RmsProp { decay: alpha, epsilon, max_norm, l2: weight_decay, like_tensorflow: false };

        match kind {
            OptimizerKind::Adam => Adam { l2: weight_decay, ..adam }.into(),
            OptimizerKind::Adamw => Adam { weight_decay, ..adam }.into(),
            OptimizerKind::Rmsprop => rms_prop.into(),
            OptimizerKind::RmspropTf => RmsProp { like_tensorflow: true, ..rms_prop }.into(),
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        check::within("optimizer.eps", self.eps, 1e-20..=1e20)?;
        check::non_negative("optimizer.weight_decay", self.weight_decay.unwrap_or(0.0))?;
        for beta in self.betas {
            check::within("optimizer.betas", beta, 0.0..=0.999_999)?;
        }
        check::within("optimizer.alpha", self.alpha, 0.0..=0.999_999)?;

        let default = Self::default();
        if matches!(self.kind, OptimizerKind::Adam | OptimizerKind::Adamw) {
            check::unused(&[("optimizer.alpha", self.alpha != default.alpha)], "on Adam")
        } else {
            check::unused(&[("optimizer.betas", self.betas != default.betas)], "on RMSProp")
        }
    }
}
