//! What goes into a network and what comes out, in the terms that all networks share.

use rollick_graph::Tensor;

use super::distribution::HALF_LOG_TAU;

/// What a network reads of a batch.
#[derive(Clone)]
pub struct Inputs {
    /// The raw leaves of the observations, each with its frames stacked, flat.
    pub leaves: Vec<Tensor>,
    /// Which actions are legal.
    pub legal: Option<Tensor>,
    /// What was remembered before each row, in the order of the network's `state_widths`.
    pub states: Vec<Tensor>,
    /// Where a row does not follow on from the one before it in its sequence.
    pub restart: Tensor,
    /// While training on tasks: each row's task, and then the noise of its latent.
    pub condition: Option<Tensor>,
    /// In a sample of replay, the raw action that was taken.
    pub action: Option<Tensor>,
    /// What shakes a bottleneck.
    pub noise: Option<Tensor>,
}

impl Inputs {
    pub fn new(
        leaves: Vec<Tensor>,
        legal: Option<Tensor>,
        states: Vec<Tensor>,
        restart: Tensor,
    ) -> Self {
        Self { leaves, legal, states, restart, condition: None, action: None, noise: None }
    }
}

/// Inputs whose leaves have been encoded: scaled, one-hot, and with their channels last.
#[derive(Clone)]
pub struct Encoded(pub Inputs);

/// What a network makes of a pass.
pub struct NetworkOutput {
    /// The actor's last hidden layer.
    pub features: Tensor,
    /// For each discrete action its probability or its Q, and for each continuous one its mean.
    pub preferences: Tensor,
    /// `[batch, critics]`
    pub values: Option<Tensor>,
    /// The distribution of a stochastic bottleneck.
    pub bottleneck: Option<Normal>,
    /// The distribution of the task's latent.
    pub embedding: Option<Normal>,
    /// What is remembered after each row.
    pub states: Vec<Tensor>,
}

/// A diagonal Gaussian for each row.
#[derive(Clone, Copy)]
pub struct Normal {
    pub mean: Tensor,
    pub log_std: Tensor,
}

impl Normal {
    /// From the means followed by the log deviations.
    pub fn of(parameters: Tensor) -> Self {
        let len = parameters.shape().size() / 2;
        Self { mean: parameters.slice(0, len), log_std: parameters.slice(len, len) }
    }

    pub fn parameters(self) -> Tensor {
        Tensor::concat(&[self.mean, self.log_std])
    }

    pub fn sample(self, noise: Tensor) -> Tensor {
        self.mean + self.log_std.exp() * noise
    }

    pub fn log_prob(self, x: Tensor) -> Tensor {
        let deviations = (x - self.mean) / self.log_std.exp();
        -(0.5 * deviations.square() + self.log_std + HALF_LOG_TAU).sum()
    }

    pub fn entropy(self) -> Tensor {
        (self.log_std + (0.5 + HALF_LOG_TAU)).sum()
    }

    /// KL(self ‖ other)
    pub fn kl(self, other: Self) -> Tensor {
        let log_ratio = self.log_std - other.log_std;
        let shift = (self.mean - other.mean) / other.log_std.exp();
        (0.5 * ((2.0 * log_ratio).exp() + shift.square() - 1.0) - log_ratio).sum()
    }
}
