//! What a policy gradient maximises for each sample. All tensors are `[batch]`.

use rollick_graph::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Keeps the ratio finite. Capping it lower would lift the penalty on negative advantages.
const MAX_LOG_RATIO: f32 = 20.0;

/// The policy's objective, for an advantage A and a probability ratio ρ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Objective {
    /// min(ρA, clip(ρ)A)
    #[serde(alias = "clipped")]
    Clip,
    /// ρA
    Surrogate,
    /// A log π
    Vanilla,
}

pub fn log_ratio(log_prob: Tensor, old_log_prob: Tensor) -> Tensor {
    (log_prob - old_log_prob).min(MAX_LOG_RATIO)
}

/// Williams 1992.
pub fn vanilla(log_prob: Tensor, advantage: Tensor) -> Tensor {
    log_prob * advantage
}

/// The advantage that the new policy would have had (Schulman et al. 2015).
pub fn surrogate(ratio: Tensor, advantage: Tensor) -> Tensor {
    ratio * advantage
}

/// The pessimistic bound on the surrogate (Schulman et al. 2017, equation 7).
pub fn clipped(ratio: Tensor, advantage: Tensor, clip_range: Tensor) -> Tensor {
    let clipped = ratio.clamp(1.0 - clip_range, 1.0 + clip_range);
    surrogate(ratio, advantage).min(clipped * advantage)
}

/// The value, held within `clip_range` of the one that the rollout saw.
pub fn clipped_value(value: Tensor, old_value: Tensor, clip_range: Tensor) -> Tensor {
    old_value + (value - old_value).clamp(-clip_range, clip_range)
}

#[cfg(test)]
mod tests {
    use rollick_graph::gradients;

    use super::*;
    use crate::network::tests::evaluate;

    #[test]
    fn the_clipped_objective_is_pessimistic_in_all_four_corners() {
        let objective = evaluate(|| {
            let ratio = Tensor::constant(&[1.5, 1.5, 0.5, 0.5]);
            clipped(ratio, Tensor::constant(&[1.0, -1.0, 1.0, -1.0]), 0.2.into())
        });
        assert_eq!(objective, [1.2, -1.5, 0.5, -0.8]);
    }

    #[test]
    fn at_a_ratio_of_one_all_objectives_have_one_gradient() {
        let slopes = evaluate(|| {
            let (log_prob, advantage) =
                (Tensor::constant(&[-0.3, -2.0]), Tensor::constant(&[3.0, -5.0]));
            let ratio = log_ratio(log_prob, log_prob.stop_gradient()).exp();
            let objectives = [
                vanilla(log_prob, advantage),
                surrogate(ratio, advantage),
                clipped(ratio, advantage, 0.2.into()),
            ];
            Tensor::concat(&objectives.map(|objective| gradients(objective.sum(), &[log_prob])[0]))
        });
        assert_eq!(slopes, [3.0, -5.0, 3.0, -5.0, 3.0, -5.0]);
    }

    #[test]
    fn a_value_that_jumps_to_its_target_is_charged_as_if_clipped() {
        let [loss] = evaluate(|| {
            (clipped_value(Tensor::constant(&[1.0]), 0.0.into(), 0.2.into()) - 1.0).square()
        });
        assert!((loss - 0.64).abs() < 1e-6);
    }
}
