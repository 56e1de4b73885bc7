//! Batch renormalisation (Ioffe 2017).

use rollick_graph::{Tensor, Variable};

use super::builder::{Builder, Start};

const EPSILON: f32 = 1e-3;
/// The paper's r_max and d_max.
const MAX_RATIO: f32 = 3.0;
const MAX_OFFSET: f32 = 5.0;

#[derive(Clone, Copy)]
pub struct BatchNorm {
    gain: Variable,
    bias: Variable,
    /// The running statistics, and the batches that they have seen.
    mean: Variable,
    variance: Variable,
    batches: Variable,
}

/// A pass in which layers normalise by the batch's statistics, and not by their running ones.
pub struct TrainingPass {
    momentum: f32,
    warm_up: f32,
    /// What the running statistics are to become.
    pub updates: Vec<(Variable, Tensor)>,
}

impl TrainingPass {
    /// The running statistics move by the share `momentum`. For their first `warm_up` batches they
    /// correct nothing, as in plain batch normalisation.
    pub fn new(momentum: f64, warm_up: u64) -> Self {
        Self { momentum: momentum as f32, warm_up: warm_up as f32, updates: Vec::new() }
    }
}

impl BatchNorm {
    pub fn declare(builder: &mut Builder<'_>, name: &str, width: usize) -> Self {
        Self {
            gain: builder.weight(&format!("{name}.gain"), &[width], Start::Constant(1.0)),
            bias: builder.bias(name, width),
            mean: builder.statistic(&format!("{name}.mean"), width, 0.0),
            variance: builder.statistic(&format!("{name}.variance"), width, 1.0),
            batches: builder.statistic(&format!("{name}.batches"), 1, 0.0),
        }
    }

    pub fn forward(&self, x: Tensor) -> Tensor {
        let scale = self.gain.read() / self.deviation();
        x.flatten() * scale + (self.bias.read() - self.mean.read() * scale)
    }

    /// Algorithm 1, with all the parts as one batch.
    pub fn train(&self, parts: &[Tensor], pass: &mut TrainingPass) -> Vec<Tensor> {
        // Around the running mean, one pass gives both moments and loses few digits.
        let parts = Vec::from_iter(parts.iter().map(|x| x.flatten() - self.mean.read()));
        let mean_of = |function: fn(Tensor) -> Tensor| {
            parts.iter().copied().map(function).sum::<Tensor>().batch_mean() / parts.len() as f32
        };
        let offset = mean_of(|x| x);
        let variance = (mean_of(Tensor::square) - offset.square()).max(0.0);
        let deviation = (variance + EPSILON).sqrt();

        let corrects = Tensor::from(pass.warm_up).less(self.batches.read());
        let r = (deviation / self.deviation()).clamp(MAX_RATIO.recip(), MAX_RATIO);
        let d = (offset / self.deviation()).clamp(-MAX_OFFSET, MAX_OFFSET);
        let [r, d] = [corrects.select(r, 1.0), corrects.select(d, 0.0)].map(Tensor::stop_gradient);

        let old_variance = self.variance.read();
        pass.updates.extend([
            (self.mean, self.mean.read() + pass.momentum * offset),
            (self.variance, old_variance + pass.momentum * (variance - old_variance)),
            (self.batches, self.batches.read() + 1.0),
        ]);

        let scale = self.gain.read() * r / deviation;
        let shift = self.bias.read() + self.gain.read() * d - offset * scale;
        parts.into_iter().map(|x| x * scale + shift).collect()
    }

    fn deviation(&self) -> Tensor {
        (self.variance.read() + EPSILON).sqrt()
    }
}
