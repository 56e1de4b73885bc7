//! Network randomisation (Lee et al. 2020): see images through a random convolution that changes
//! with each rollout, and keep the features as they are on clean ones.

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::Executor;
use rollick_state::Random;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Loss, Method, Predictions, Regularizer, Setup, Stage};
use crate::Result;
use crate::context::{Context, Family};
use crate::network::{Critic, Encoded, Filters, MAX_DRAWS};
use crate::settings::check;

const USUAL_DRAWS: usize = 10;

/// The settings of network randomisation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Randomize {
    /// The probability that a rollout, or one of DQN's gradient steps, sees clean images.
    pub clean_probability: f64,
    /// The weight of the mean squared difference from the features of the clean image.
    pub feature_matching: f64,
    /// The fixed filters over which the finished policy averages its probabilities. With 0 it sees
    /// clean images. By default 10, where the policy is on-policy, has no memory and makes one
    /// discrete choice.
    pub eval_draws: Option<usize>,
}

impl Default for Randomize {
    fn default() -> Self {
        Self { clean_probability: 0.1, feature_matching: 0.002, eval_draws: None }
    }
}

impl Randomize {
    /// Whether the algorithm and the network allow `eval_draws`.
    pub(crate) fn can_average(context: Context<'_>) -> bool {
        context.family == Family::PolicyGradient && context.network.memory.is_none()
    }

    pub(super) fn settle(&mut self, can_average: bool) {
        self.eval_draws.get_or_insert(if can_average { USUAL_DRAWS } else { 0 });
    }
}

impl Method for Randomize {
    fn validate(&self, context: Context<'_>) -> Result<()> {
        let key = |name| format!("regularizer.randomize.{name}");
        check::within(&key("clean_probability"), self.clean_probability, 0.0..=1.0)?;
        check::non_negative(&key("feature_matching"), self.feature_matching)?;
        let draws = self.eval_draws.unwrap_or(0);
        check::within(&key("eval_draws"), draws, 0..=MAX_DRAWS)?;

        let problem = "needs a policy gradient, such as ppo, without network.memory";
        check::that(Self::can_average(context) || draws == 0, &key("eval_draws"), problem)?;
        let problem = "cannot be used with the linear critic; choose another network.critic";
        check::that(
            context.network.critic != Some(Critic::Linear),
            "regularizer.randomize",
            problem,
        )
    }

    fn declare(&self, setup: &mut Setup<'_>) -> Result<Box<dyn Regularizer>> {
        let filters =
            Filters::declare(setup.preprocessor, |_, dims, _| setup.blueprint.scratch(dims));
        let problem =
            format!("needs an image, and {} has none", setup.preprocessor.spaces.observation);
        check::that(!filters.0.is_empty(), "regularizer.randomize", problem)?;
        Ok(Box::new(Randomization { config: self.clone(), filters }))
    }
}

struct Randomization {
    config: Randomize,
    filters: Filters,
}

/// As `[3, 3, channels, channels]`.
fn kernel(channels: usize, random: Option<&mut Random>) -> Vec<f32> {
    let (len, deviation) = (9 * channels * channels, Filters::deviation(channels));
    match random {
        Some(random) => {
            (0..len).map(|_| deviation * random.sample::<f32, _>(StandardNormal)).collect()
        }
        None => {
            (0..len).map(|at| f32::from(at / channels == 4 * channels + at % channels)).collect()
        }
    }
}

impl Regularizer for Randomization {
    fn alter(&self, encoded: &mut Encoded, _: Stage) {
        self.filters.apply(encoded);
    }

    /// The twin sees the clean image.
    fn has_twin(&self) -> bool {
        self.config.feature_matching > 0.0
    }

    fn losses(&self, Predictions { acted, twin, .. }: &Predictions<'_>) -> Vec<Loss> {
        let loss = twin.as_ref().map(|clean| {
            let squares = (acted.features - clean.features.stop_gradient()).square();
            let value = squares.sum().batch_mean() / squares.shape().size() as f32;
            Loss {
                name: "regularizer/randomize/feature_loss",
                weight: self.config.feature_matching,
                value,
            }
        });
        loss.into_iter().collect()
    }

    /// A rollout is trained on under the filter that it was collected with, so that ρ starts at 1.
    fn begin_round(&mut self, executor: &mut dyn Executor, random: &mut Random) {
        let is_clean = random.random_bool(self.config.clean_probability);
        for &(_, weights) in &self.filters.0 {
            executor.write(
                weights,
                &kernel(weights.shape().width(), (!is_clean).then_some(&mut *random)),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_for_three_channels_have_a_variance_of_one_in_27() {
        let mut random = rollick_state::stream(0, "test");
        let weights: Vec<_> = (0..1_000).flat_map(|_| kernel(3, Some(&mut random))).collect();
        let variance =
            weights.iter().map(|weight| weight * weight).sum::<f32>() / weights.len() as f32;
        // The standard error of 81,000 squares is 0.5%.
        assert!((27.0 * variance - 1.0).abs() < 0.02, "{variance}");
    }
}
