//! Dense layers with ReLUs between them.

use std::f64::consts::SQRT_2;

use rollick_graph::Tensor;

use super::builder::Builder;
use super::dense::Dense;

#[derive(Clone)]
pub struct Mlp(Vec<Dense>);

impl Mlp {
    /// `widths` runs from the input to the output.
    pub fn declare(builder: &mut Builder<'_>, name: &str, widths: &[usize]) -> Self {
        let layers = widths.windows(2).enumerate().map(|(index, pair)| {
            let gain = if index + 2 < widths.len() { SQRT_2 } else { 0.1 };
            builder.dense(&format!("{name}.{index}"), pair[0], pair[1], gain)
        });
        Self(layers.collect())
    }

    /// Maps the parts, joined along their last axis. Earlier axes stay as they are.
    pub fn forward(&self, parts: &[Tensor]) -> Tensor {
        let (last, hidden) = self.0.split_last().expect("a layer");
        let x = hidden.iter().fold(Tensor::concat(parts), |x, dense| dense.on_last_axis(x).relu());
        last.on_last_axis(x)
    }

    /// The sum of the squared weights, without the biases.
    pub fn squared_norm(&self) -> Tensor {
        let norms = self.0.iter().map(|dense| dense.weight.read().square().flatten().sum());
        norms.sum()
    }
}
