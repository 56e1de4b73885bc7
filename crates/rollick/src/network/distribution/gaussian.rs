//! A diagonal Gaussian with a learned deviation.
//!
//! The parameters are the means followed by the log deviations. With state-dependent exploration
//! (gSDE, Raffin et al. 2021) the noise is `Θz`, for the last hidden layer `z` and a random matrix
//! `Θ` that lasts for many steps, and `log_std` holds the deviation of each element of `Θ`.

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_env::Leaf;
use rollick_graph::{Tensor, Variable};
use rollick_state::Random;

use super::normal::Normal;
use super::{Factor, Widths};
use crate::network::bounds::placement;
use crate::network::config::{NetworkConfig, OutputConfig};

/// Keeps a state-dependent variance above zero where every feature is.
const VARIANCE_FLOOR: f32 = 1e-6;

pub struct Gaussian {
    /// `[actions]`, or `[actions, features]` if the noise depends on the state.
    log_std: Variable,
    /// In the environment's units, an action is `centre + scale × raw`, clipped to the bounds.
    centre: Vec<f32>,
    scale: Vec<f32>,
    low: Vec<f32>,
    high: Vec<f32>,
    is_integer: bool,
    output: OutputConfig,
}

impl Gaussian {
    pub fn new(leaf: &Leaf, log_std: Variable, config: &NetworkConfig) -> Self {
        let (bounds, output) = (|| (0..leaf.size()).map(|index| leaf.bounds(index)), config.output);
        let narrow = |(a, b): (f64, f64)| (a as f32, b as f32);
        let (centre, scale) = bounds().map(|own| placement(own, config)).map(narrow).unzip();
        let (low, high) = bounds().map(narrow).unzip();
        Self { log_std, centre, scale, low, high, is_integer: !leaf.dtype.is_float(), output }
    }

    fn depends_on_state(&self) -> bool {
        self.log_std.shape().dims().len() == 2
    }
}

impl Factor for Gaussian {
    fn widths(&self) -> Widths {
        let count = self.centre.len();
        let noise = self.log_std.shape().size();
        Widths { head: count, parameters: 2 * count, noise, action: count, mask: 0 }
    }

    fn parameters(&self, mean: Tensor, features: Tensor) -> Tensor {
        let log_std = if self.depends_on_state() {
            state_dependent_log_std(self.log_std, features)
        } else {
            self.log_std.read().broadcast_to(mean.shape())
        };
        let OutputConfig { freeze_log_std, clip_mean, .. } = self.output;
        Normal {
            mean: clip_mean.map_or(mean, |limit| mean.clamp(-limit as f32, limit as f32)),
            log_std: if freeze_log_std { log_std.stop_gradient() } else { log_std },
        }
        .parameters()
    }

    fn holds_noise(&self) -> bool {
        self.depends_on_state()
    }

    fn draw_noise(&self, random: &mut Random, noise: &mut [f32]) {
        noise.fill_with(|| random.sample(StandardNormal));
    }

    fn sample(&self, parameters: Tensor, noise: Tensor, features: Tensor) -> Tensor {
        if self.depends_on_state() {
            self.mode(parameters) + state_dependent_noise(self.log_std, noise, features)
        } else {
            Normal::of(parameters).sample(noise)
        }
    }

    fn mode(&self, parameters: Tensor) -> Tensor {
        Normal::of(parameters).mean
    }

    fn expectation(&self, parameters: Tensor) -> Tensor {
        self.mode(parameters)
    }

    fn log_prob(&self, parameters: Tensor, raw: Tensor) -> Tensor {
        Normal::of(parameters).log_prob(raw)
    }

    fn entropy(&self, parameters: Tensor) -> Tensor {
        Normal::of(parameters).entropy()
    }

    fn kl(&self, old: Tensor, new: Tensor) -> Tensor {
        Normal::of(old).kl(Normal::of(new))
    }

    fn information(&self, parameters: Tensor) -> Tensor {
        let log_std = Normal::of(parameters).log_std;
        Tensor::concat(&[(-2.0 * log_std).exp(), Tensor::from(2.0).broadcast_to(log_std.shape())])
    }

    fn to_env(&self, raw: Tensor) -> Tensor {
        let action = Tensor::constant(&self.centre) + Tensor::constant(&self.scale) * raw;
        let action = if self.is_integer { action.round() } else { action };
        action.clamp(Tensor::constant(&self.low), Tensor::constant(&self.high))
    }

    fn to_raw(&self, action: Tensor) -> Tensor {
        (action - Tensor::constant(&self.centre)) / Tensor::constant(&self.scale)
    }

    fn env_log_prob(&self, parameters: Tensor, action: Tensor) -> Tensor {
        self.log_prob(parameters, self.to_raw(action)) - Tensor::constant(&self.scale).log().sum()
    }
}

/// The log deviation of `Θz`, given that of each element of `Θ`. No gradient reaches `z`.
pub fn state_dependent_log_std(log_std: Variable, features: Tensor) -> Tensor {
    let variances = (2.0 * log_std.read()).exp();
    0.5 * (features.stop_gradient().square().linear(variances, None) + VARIANCE_FLOOR).log()
}

/// `Θz`, given a unit normal for each element of `Θ`.
pub fn state_dependent_noise(log_std: Variable, normal: Tensor, features: Tensor) -> Tensor {
    (log_std.read().exp() * normal.reshape(log_std.shape().dims()) * features).sum()
}
