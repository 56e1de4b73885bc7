//! What the network now says of a minibatch, on each way that regularisers send it through.

use rollick_graph::Tensor;

use crate::network::{ActorCritic, Inputs, Prediction};
use crate::regularizer::{Penalties, Regularizers, Stage};

/// Without regularisers, `acted` and `trained` are one computation.
pub struct Outlook<'a> {
    /// On the inputs that the actions were chosen on. Trust regions are measured here.
    pub acted: Prediction<'a>,
    /// On the inputs that the losses are taken on.
    pub trained: Prediction<'a>,
    /// The share of the policy's objective that is taken under noise, and each draw of it.
    pub noisy: Option<(f32, Vec<Prediction<'a>>)>,
    pub penalties: Penalties,
}

impl<'a> Outlook<'a> {
    pub fn of(network: &'a ActorCritic, inputs: &Inputs, regularizers: &Regularizers) -> Self {
        let predict = |stage| network.predict(&regularizers.encode(inputs, stage));
        let noisy = regularizers.noisy_passes(inputs);
        Self {
            acted: predict(Stage::Replaying),
            trained: predict(Stage::Training),
            noisy: noisy.map(|(share, passes)| {
                (share, passes.iter().map(|pass| network.predict(pass)).collect())
            }),
            penalties: regularizers.penalties(inputs, &|pass| network.predict(pass).output()),
        }
    }
}

/// The logarithm of the mean of some probabilities, from theirs.
pub fn log_mean_exp(log_probs: impl Iterator<Item = Tensor>) -> Tensor {
    let terms = Tensor::concat(&log_probs.map(Tensor::with_last_axis).collect::<Vec<_>>());
    let largest = terms.largest().stop_gradient();
    largest + ((terms - largest.with_last_axis()).exp().sum() / terms.shape().size() as f32).log()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::tests::{assert_close, evaluate};

    #[test]
    fn a_noisy_policy_averages_probabilities_and_not_their_logarithms() {
        let mean: [f32; 1] = evaluate(|| {
            log_mean_exp([0.1f32, 0.7].into_iter().map(|p| p.ln().into())).exp().flatten()
        });
        assert_close(&mean, &[0.4]);
    }
}
