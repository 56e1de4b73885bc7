//! Independent bits. The parameters are logits.

use rand::RngExt;
use rollick_graph::Tensor;
use rollick_state::Random;

use super::{Factor, RULED_OUT, Widths};

pub struct Bernoulli {
    pub count: usize,
}

impl Factor for Bernoulli {
    fn widths(&self) -> Widths {
        let count = self.count;
        Widths { head: count, parameters: count, noise: count, action: count, mask: 2 * count }
    }

    fn parameters(&self, logits: Tensor, _: Tensor) -> Tensor {
        logits
    }

    /// Each bit has a flag for 0 and one for 1.
    fn masked(&self, logits: Tensor, legal: Tensor) -> Tensor {
        let allows = |bit| legal.reshape(&[self.count, 2]).slice(bit, 1).flatten();
        allows(1).select(allows(0).select(logits, -RULED_OUT), RULED_OUT)
    }

    fn draw_noise(&self, random: &mut Random, noise: &mut [f32]) {
        noise.fill_with(|| random.random());
    }

    fn sample(&self, logits: Tensor, uniform: Tensor, _: Tensor) -> Tensor {
        uniform.less(logits.sigmoid())
    }

    fn mode(&self, logits: Tensor) -> Tensor {
        (-logits).less(0.0)
    }

    fn expectation(&self, logits: Tensor) -> Tensor {
        logits.sigmoid()
    }

    /// Linear in the bits, so their probabilities in their place give its expectation.
    fn log_prob(&self, logits: Tensor, bits: Tensor) -> Tensor {
        (bits * logits - logits.softplus()).sum()
    }

    fn information(&self, logits: Tensor) -> Tensor {
        logits.sigmoid() * (-logits).sigmoid()
    }

    fn entropy(&self, logits: Tensor) -> Tensor {
        -self.log_prob(logits, logits.sigmoid())
    }

    fn kl(&self, old: Tensor, new: Tensor) -> Tensor {
        self.log_prob(old, old.sigmoid()) - self.log_prob(new, old.sigmoid())
    }
}
