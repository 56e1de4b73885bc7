//! Matrix products and layer normalisation.

use crate::inference::list;
use crate::{Op, Shape, Tensor, tape};

impl Tensor {
    /// `self Wᵀ + b`: `[batch, …, in]` to `[batch, …, out]`, for `W` of `[out, in]`, `b` of `[out]`.
    #[track_caller]
    pub fn linear(self, weight: Self, bias: Option<Self>) -> Self {
        Self::apply(Op::Linear, &[&[self, weight], bias.as_slice()].concat())
    }

    /// `[G, M, K]` times `[G, K, N]`, giving `[G, M, N]`. Both are batched, or neither is. A flag
    /// says that an operand has its last two axes the other way round.
    #[track_caller]
    pub fn matmul(self, other: Self, transposed: [bool; 2]) -> Self {
        Self::apply(Op::MatMul(transposed), &[self, other])
    }

    /// Layer normalisation (Ba et al. 2016) along the last axis, which `gain` and `bias` match.
    #[track_caller]
    pub fn layer_norm(self, gain: Self, bias: Self) -> Self {
        let features = Shape::new(false, &[self.shape.width()]);
        if gain.shape != features || bias.shape != features {
            let given = list(&[self.shape, gain.shape, bias.shape]);
            tape::fail(format!("layer_norm takes […, n], [n] and [n], not {given}"));
        }
        Self::apply(Op::Standardize, &[self]) * gain + bias
    }
}
