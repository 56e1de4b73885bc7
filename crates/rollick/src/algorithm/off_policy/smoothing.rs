//! Target policy smoothing (Fujimoto et al. 2018, section 5.3).

use rollick_graph::Tensor;

use crate::Result;
use crate::settings::check;

#[derive(Clone, Copy)]
pub struct TargetSmoothing {
    pub deviation: f64,
    pub limit: f64,
}

impl TargetSmoothing {
    /// The action with clipped noise, given a unit normal for each of its numbers.
    pub fn apply(self, action: Tensor, normal: Tensor) -> Tensor {
        let limit = self.limit as f32;
        (action + (self.deviation as f32 * normal).clamp(-limit, limit)).clamp(-1.0, 1.0)
    }

    pub fn validate(self) -> Result<()> {
        check::non_negative("algo.target_policy_noise", self.deviation)?;
        check::non_negative("algo.target_noise_clip", self.limit)
    }
}
