//! A diagonal Gaussian, as tensors.

use rollick_graph::Tensor;

/// ½ ln 2π
pub const HALF_LOG_TAU: f32 = 0.918_938_5;

/// A diagonal Gaussian for each row.
#[derive(Clone, Copy)]
pub struct Normal {
    /// `[batch, n]`
    pub mean: Tensor,
    /// The logarithms of the deviations, `[batch, n]`.
    pub log_std: Tensor,
}

impl Normal {
    /// From the means followed by the log deviations.
    pub(crate) fn of(parameters: Tensor) -> Self {
        let len = parameters.shape().size() / 2;
        Self { mean: parameters.slice(0, len), log_std: parameters.slice(len, len) }
    }

    pub(crate) fn parameters(self) -> Tensor {
        Tensor::concat(&[self.mean, self.log_std])
    }

    /// A draw, given a unit normal for each number.
    pub fn sample(self, noise: Tensor) -> Tensor {
        self.mean + self.log_std.exp() * noise
    }

    /// The log-density, as `[batch]`.
    pub fn log_prob(self, x: Tensor) -> Tensor {
        let deviations = (x - self.mean) / self.log_std.exp();
        -(0.5 * deviations.square() + self.log_std + HALF_LOG_TAU).sum()
    }

    /// `[batch]`
    pub fn entropy(self) -> Tensor {
        (self.log_std + (0.5 + HALF_LOG_TAU)).sum()
    }

    /// KL(self ‖ other)
    pub fn kl(self, other: Self) -> Tensor {
        let log_ratio = self.log_std - other.log_std;
        let shift = (self.mean - other.mean) / other.log_std.exp();
        (0.5 * ((2.0 * log_ratio).exp() + shift.square() - 1.0) - log_ratio).sum()
    }
}
