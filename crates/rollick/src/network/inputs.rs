//! What goes into a network.

use rollick_graph::Tensor;

/// What a network reads of a batch.
#[derive(Clone)]
#[non_exhaustive]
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
    /// The noise that a bottleneck adds.
    pub noise: Option<Tensor>,
}

impl Inputs {
    pub(crate) fn new(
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

impl Encoded {
    /// All leaves as one vector.
    pub(crate) fn flat(&self) -> Tensor {
        Tensor::concat(&Vec::from_iter(self.0.leaves.iter().map(|leaf| leaf.flatten())))
    }

    /// 1 for each action that is legal.
    pub(crate) fn legal(&self) -> Tensor {
        self.0.legal.unwrap_or(1.0.into())
    }
}
