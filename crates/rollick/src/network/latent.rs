//! A layer after the encoder, through which training can send noise.

use rollick_graph::Tensor;

use super::builder::Builder;
use super::dense::Dense;
use super::distribution::Normal;
use super::spec::LatentShape;

/// Makes σ start near 0.007.
const DEVIATION_SHIFT: f32 = -5.0;
/// Keeps log σ finite.
const LEAST_RAW_DEVIATION: f32 = -60.0;

#[derive(Clone, Copy)]
pub struct Latent {
    pub size: usize,
    mean: Dense,
    deviation: Option<Dense>,
}

impl Latent {
    pub fn declare(builder: &mut Builder<'_>, shape: LatentShape, input: &[usize]) -> Self {
        let (inputs, size) = (input.iter().product(), shape.size);
        let mut dense =
            |name, gain| builder.dense(&format!("actor.latent.{name}"), inputs, size, gain);
        Self {
            size,
            mean: dense("mean", std::f64::consts::SQRT_2),
            deviation: shape.is_gaussian.then(|| dense("deviation", 1.0)),
        }
    }

    pub fn distribution(&self, x: Tensor) -> Option<Normal> {
        let raw = (self.deviation?.forward(x) + DEVIATION_SHIFT).max(LEAST_RAW_DEVIATION);
        Some(Normal { mean: self.mean.forward(x), log_std: raw.softplus().log() })
    }

    /// The activation follows the sampling.
    pub fn forward(&self, x: Tensor, noise: Option<Tensor>) -> Tensor {
        let z = match (noise, self.distribution(x)) {
            (Some(normal), Some(distribution)) => distribution.sample(normal),
            (Some(mask), None) => self.mean.forward(x) * mask,
            (None, _) => self.mean.forward(x),
        };
        z.relu()
    }
}
