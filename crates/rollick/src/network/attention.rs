//! Multi-head self-attention (Vaswani et al. 2017) between the rows of an input.

use std::f64::consts::SQRT_2;

use rollick_graph::Tensor;

use super::builder::Builder;
use super::config::{Attention, AttentionOutput};
use super::dense::Dense;

#[derive(Clone)]
pub struct SelfAttention {
    config: Attention,
    /// The rows of the input, and the numbers in each.
    input: [usize; 2],
    embed: Dense,
    query: Dense,
    key: Dense,
    value: Dense,
    output: Dense,
}

impl SelfAttention {
    pub fn declare(
        builder: &mut Builder<'_>,
        name: &str,
        config: Attention,
        input: &[usize],
    ) -> Self {
        let (&features, rows) = input.split_last().expect("rows have an axis");
        let width = config.width;
        let embed = builder.dense(&format!("{name}.embed"), features, width, SQRT_2);
        let [query, key, value, output] = ["query", "key", "value", "output"]
            .map(|part| builder.dense(&format!("{name}.{part}"), width, width, 1.0));
        Self { config, input: [rows.iter().product(), features], embed, query, key, value, output }
    }

    pub fn forward(&self, x: Tensor) -> Tensor {
        let Attention { width, heads, output } = self.config;
        let by_head = |x: Tensor| x.reshape(&[x.dims()[0], heads, width / heads]).swap_axes();

        let rows = self.embed.on_last_axis(x.reshape(&self.input)).relu();
        let asking = match output {
            AttentionOutput::First => rows.flatten().slice(0, width).reshape(&[1, width]),
            AttentionOutput::All | AttentionOutput::Mean => rows,
        };

        let queries = by_head(self.query.on_last_axis(asking)) / ((width / heads) as f32).sqrt();
        let weights = queries.matmul(by_head(self.key.on_last_axis(rows)), [false, true]).softmax();
        let seen = weights.matmul(by_head(self.value.on_last_axis(rows)), [false, false]);
        let result = asking + self.output.on_last_axis(seen.swap_axes().reshape(asking.dims()));

        match output {
            AttentionOutput::All => result,
            AttentionOutput::First => result.flatten(),
            AttentionOutput::Mean => result.swap_axes().mean(),
        }
    }
}
