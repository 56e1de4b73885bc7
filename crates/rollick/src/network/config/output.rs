//! The `[network.output]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::settings::check;

/// A small gain makes every action about equally likely at the start.
pub const ACTION_HEAD_GAIN: f64 = 0.01;

/// The actor's last layer, for on-policy algorithms and behaviour cloning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OutputConfig {
    /// The gain of its orthogonal weights at the start.
    pub gain: f64,
    /// Its biases at the start.
    pub bias: f64,
    /// Leave the biases as they start.
    pub freeze_bias: bool,
    /// Leave the deviation of continuous actions at `network.log_std_init`.
    pub freeze_log_std: bool,
    /// The bound on the mean of a continuous action, where 1 is the edge of a scaled range.
    pub clip_mean: Option<f64>,
    /// β in softmax(β · logits), wherever the policy is used.
    pub inverse_temperature: f64,
}

impl Default for OutputConfig {
    fn default() -> Self {
        Self {
            gain: ACTION_HEAD_GAIN,
            bias: 0.0,
            freeze_bias: false,
            freeze_log_std: false,
            clip_mean: None,
            inverse_temperature: 1.0,
        }
    }
}

impl OutputConfig {
    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// Takes what decides a trained policy's actions from that policy, unless it is set here.
    pub(crate) fn inherit(&mut self, other: &Self) {
        self.clip_mean = self.clip_mean.or(other.clip_mean);
        if self.inverse_temperature == 1.0 {
            self.inverse_temperature = other.inverse_temperature;
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        check::within("network.output.gain", self.gain, 0.0..=1e3)?;
        check::within("network.output.bias", self.bias, -1e3..=1e3)?;
        check::positive("network.output.clip_mean", self.clip_mean.unwrap_or(1.0))?;
        check::within("network.output.inverse_temperature", self.inverse_temperature, 1e-3..=1e3)
    }

    /// Refuses the options of a kind of action that the space lacks.
    pub(crate) fn check_kinds(&self, has_discrete: bool, has_continuous: bool) -> Result<()> {
        let idle = [
            ("freeze_log_std", self.freeze_log_std && !has_continuous),
            ("clip_mean", self.clip_mean.is_some() && !has_continuous),
            ("inverse_temperature", self.inverse_temperature != 1.0 && !has_discrete),
        ];
        check::unused_in("network.output", &idle, "on these actions")
    }
}
