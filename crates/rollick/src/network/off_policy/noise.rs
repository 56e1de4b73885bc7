//! Exploration noise, on the raw action or on the dense layers' weights (Plappert et al. 2018).

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{Executor, Variable};
use rollick_state::Random;

use crate::network::builder::Builder;
use crate::network::config::{NoiseConfig, NoiseKind};

/// Noise as a network holds it.
#[derive(Clone)]
pub struct Noise {
    pub kind: NoiseKind,
    /// What the noise is multiplied by. It decays or adapts, and a policy keeps it.
    pub scale: Variable,
    /// What is added to each dense layer's weight, before scaling.
    pub(super) offsets: Vec<Variable>,
    sigma: f32,
    /// Independent draws are the case of 1.
    theta: f32,
}

impl Noise {
    pub(super) fn declare(builder: &mut Builder<'_>, config: &NoiseConfig) -> Option<Self> {
        Some(Self {
            kind: config.kind?,
            sigma: config.sigma? as f32,
            theta: config.theta.unwrap_or(1.0) as f32,
            scale: builder.statistic("noise_scale", 1, 1.0),
            offsets: Vec::new(),
        })
    }

    pub fn is_on_weights(&self) -> bool {
        matches!(self.kind, NoiseKind::OuWeights | NoiseKind::Adaptive)
    }

    pub fn offset_count(&self) -> usize {
        self.offsets.iter().map(|offset| offset.shape().size()).sum()
    }

    /// `x ← x − θx + σε`
    pub fn advance(&self, random: &mut Random, values: &mut [f32]) {
        for x in values {
            *x = (1.0 - self.theta) * *x + self.sigma * random.sample::<f32, _>(StandardNormal);
        }
    }

    pub fn draw_stationary(&self, random: &mut Random, values: &mut [f32]) {
        let deviation = self.sigma / (1.0 - (1.0 - self.theta).powi(2)).sqrt();
        values.fill_with(|| deviation * random.sample::<f32, _>(StandardNormal));
    }

    pub fn write_offsets(&self, executor: &mut dyn Executor, mut values: &[f32]) {
        for &offset in &self.offsets {
            let own = values.split_off(..offset.shape().size()).expect("a value for each weight");
            executor.write(offset, own);
        }
    }
}
