//! Distributions over actions. A composite action space is a product of independent factors.
//!
//! An action has two forms. Training keeps the *raw* one, which is what was sampled. The
//! environment gets it shifted, scaled and clipped into its own units.

mod bernoulli;
mod categorical;
mod gaussian;
mod normal;
mod product;

use rollick_graph::Tensor;
use rollick_state::Random;

pub use gaussian::{state_dependent_log_std, state_dependent_noise};
pub use normal::{HALF_LOG_TAU, Normal};
pub use product::{Actions, Distribution};

/// The logit of an illegal action. Its probability is exactly 0, and unlike −∞ it makes no NaN.
const RULED_OUT: f32 = -1e9;

/// One independent part of an action. Tensors are `[batch, n]`, or `[batch]` for a single number.
trait Factor: Send + Sync {
    fn widths(&self) -> Widths;

    /// The parameters, from this factor's outputs of the network and the layer below them.
    fn parameters(&self, head: Tensor, features: Tensor) -> Tensor;

    /// This factor's outputs of the network, with no chance left for an illegal action.
    fn masked(&self, head: Tensor, _legal: Tensor) -> Tensor {
        head
    }

    /// Whether one draw of noise may serve several steps.
    fn holds_noise(&self) -> bool {
        false
    }

    /// Draws the random numbers that one sample consumes.
    fn draw_noise(&self, random: &mut Random, noise: &mut [f32]);

    fn sample(&self, parameters: Tensor, noise: Tensor, features: Tensor) -> Tensor;

    /// The most likely raw action.
    fn mode(&self, parameters: Tensor) -> Tensor;

    /// The probability of each value or bit, or the mean of each quantity.
    fn expectation(&self, parameters: Tensor) -> Tensor;

    fn log_prob(&self, parameters: Tensor, raw: Tensor) -> Tensor;

    fn entropy(&self, parameters: Tensor) -> Tensor;

    /// KL(old ‖ new)
    fn kl(&self, old: Tensor, new: Tensor) -> Tensor;

    /// The Fisher information of each parameter. It is diagonal in the parameters chosen here.
    fn information(&self, parameters: Tensor) -> Tensor;

    /// The action in the environment's units.
    fn to_env(&self, raw: Tensor) -> Tensor {
        raw
    }

    /// The inverse of [`Factor::to_env`].
    fn to_raw(&self, action: Tensor) -> Tensor {
        action
    }

    /// The log-probability, or log-density, of an action in the environment's units.
    fn env_log_prob(&self, parameters: Tensor, action: Tensor) -> Tensor {
        self.log_prob(parameters, self.to_raw(action))
    }
}

/// How many numbers a factor has in each of its roles.
#[derive(Clone, Copy)]
struct Widths {
    head: usize,
    parameters: usize,
    noise: usize,
    action: usize,
    mask: usize,
}
