//! Independent bits. The parameters are logits.

use rand::RngExt;
use rollick_graph::Tensor;
use rollick_state::Random;

use super::{Factor, Widths};

pub struct Bernoulli {
    pub count: usize,
}

impl Factor for Bernoulli {
    fn widths(&self) -> Widths {
        Widths { head: self.count, parameters: self.count, noise: self.count, action: self.count }
    }

    fn draw_noise(&self, random: &mut Random, noise: &mut [f32]) {
        noise.fill_with(|| random.random());
    }

    fn sample(&self, logits: Tensor, uniform: Tensor) -> Tensor {
        uniform.less(logits.sigmoid())
    }

    fn mode(&self, logits: Tensor) -> Tensor {
        (-logits).less(0.0)
    }

    /// Linear in the bits, so their probabilities in their place give its expectation.
    fn log_prob(&self, logits: Tensor, bits: Tensor) -> Tensor {
        (bits * logits - logits.softplus()).sum()
    }

    fn entropy(&self, logits: Tensor) -> Tensor {
        -self.log_prob(logits, logits.sigmoid())
    }

    fn kl(&self, old: Tensor, new: Tensor) -> Tensor {
        self.log_prob(old, old.sigmoid()) - self.log_prob(new, old.sigmoid())
    }
}
