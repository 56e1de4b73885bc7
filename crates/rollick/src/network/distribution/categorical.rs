//! One of several values. The parameters are log-probabilities, and the raw action is an index.

use rand::RngExt;
use rand::distr::Open01;
use rollick_graph::Tensor;
use rollick_state::Random;

use super::{Factor, RULED_OUT, Widths};

pub struct Categorical {
    pub count: usize,
    /// The environment's value for index 0.
    pub start: f32,
}

impl Factor for Categorical {
    fn widths(&self) -> Widths {
        let count = self.count;
        Widths { head: count, parameters: count, noise: count, action: 1, mask: count }
    }

    fn parameters(&self, logits: Tensor, _: Tensor) -> Tensor {
        logits.log_softmax()
    }

    fn masked(&self, logits: Tensor, legal: Tensor) -> Tensor {
        legal.select(logits, RULED_OUT)
    }

    fn draw_noise(&self, random: &mut Random, noise: &mut [f32]) {
        noise.fill_with(|| random.sample(Open01));
    }

    /// The Gumbel-max trick.
    fn sample(&self, log_p: Tensor, uniform: Tensor, _: Tensor) -> Tensor {
        self.mode(log_p - (-uniform.log()).log())
    }

    fn mode(&self, log_p: Tensor) -> Tensor {
        log_p.argmax().with_last_axis()
    }

    fn expectation(&self, log_p: Tensor) -> Tensor {
        log_p.exp()
    }

    fn log_prob(&self, log_p: Tensor, index: Tensor) -> Tensor {
        log_p.gather(index.reshape(&[]))
    }

    fn entropy(&self, log_p: Tensor) -> Tensor {
        -(log_p.exp() * log_p).sum()
    }

    fn kl(&self, old: Tensor, new: Tensor) -> Tensor {
        (old.exp() * (old - new)).sum()
    }

    fn information(&self, log_p: Tensor) -> Tensor {
        log_p.exp()
    }

    fn to_env(&self, index: Tensor) -> Tensor {
        index + self.start
    }

    fn to_raw(&self, action: Tensor) -> Tensor {
        action - self.start
    }
}
