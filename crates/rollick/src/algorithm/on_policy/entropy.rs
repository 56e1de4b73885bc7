//! Paying a policy for its entropy (Levine 2018).

use rollick_graph::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::network::Distribution;
use crate::settings::{Schedule, check};

/// Where the entropy is paid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntropyMode {
    /// Nowhere.
    #[serde(alias = "off")]
    None,
    /// In the objective, which keeps the policy broad in the states that it visits.
    #[serde(alias = "regularised")]
    Regularized,
    /// In the rewards, so that the policy also seeks states where it can be broad.
    Max,
}

/// How the entropy is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntropyEstimate {
    /// Exactly, from the distribution.
    Analytic,
    /// As −log π of the action taken.
    Sampled,
}

#[derive(Clone, Copy)]
pub struct Entropy {
    pub mode: EntropyMode,
    pub estimate: EntropyEstimate,
    pub softplus: bool,
    pub stop_gradient: Option<bool>,
}

impl Entropy {
    /// H for each sample as a loss sees it, which is 0 if no gradient is to flow through it.
    pub fn in_loss(&self, policy: &Distribution<'_>, action: Tensor) -> Tensor {
        let is_stopped = self.stop_gradient.unwrap_or(self.is_reward());
        if is_stopped { 0.0.into() } else { self.of(policy, action) }
    }

    pub fn is_reward(&self) -> bool {
        self.mode == EntropyMode::Max
    }

    /// H for each sample.
    pub fn of(&self, policy: &Distribution<'_>, action: Tensor) -> Tensor {
        let entropy = match self.estimate {
            EntropyEstimate::Analytic => policy.entropy(),
            EntropyEstimate::Sampled => -policy.log_prob(action),
        };
        if self.softplus { entropy.softplus() } else { entropy }
    }

    pub fn validate(&self, weight: &Schedule) -> Result<()> {
        match *weight {
            Schedule::Constant(weight) => check::finite("algo.ent_coef", weight)?,
            _ => weight.validate("algo.ent_coef")?,
        }
        let is_off = *weight == Schedule::Constant(0.0);
        check::that(
            self.mode != EntropyMode::None || is_off,
            "algo.ent_coef",
            "has no effect when algo.entropy_mode is \"none\"",
        )?;
        check::that(
            self.is_reward() || self.stop_gradient != Some(true),
            "algo.entropy_stop_gradient",
            "would leave the entropy with no effect; it needs algo.entropy_mode = \"max\"",
        )?;

        let options = [
            ("algo.entropy_mode", self.is_reward()),
            ("algo.entropy_estimate", self.estimate != EntropyEstimate::Analytic),
            ("algo.entropy_softplus", self.softplus),
            ("algo.entropy_stop_gradient", self.stop_gradient.is_some()),
        ];
        if is_off {
            check::unused(&options, "while algo.ent_coef is 0")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rollick_env::Space;
    use rollick_graph::gradients;

    use super::*;
    use crate::network::tests::Bench;

    /// The expected policy gradient of the first logit, on a bandit that pays 1 and 0.
    fn expected_slope(p: f32, mode: EntropyMode, estimate: EntropyEstimate) -> f32 {
        let entropy = Entropy { mode, estimate, softplus: false, stop_gradient: None };
        let mut bench = Bench::new(&[1], &[0.0], Space::discrete(2), "network.hidden=[]");
        bench.weights = vec![("policy.actor.head.bias", vec![p.ln(), (1.0 - p).ln()])];

        bench.ask(|now| {
            let objective = |index: f32, reward: f32| {
                let action = Tensor::constant(&[index]);
                let paid = entropy.is_reward().then(|| 0.5 * entropy.of(&now.policy, action));
                let reward = reward + paid.map_or(0.0.into(), Tensor::stop_gradient);
                now.policy.log_prob(action) * reward + 0.5 * entropy.in_loss(&now.policy, action)
            };
            let expected = p * objective(0.0, 1.0) + (1.0 - p) * objective(1.0, 0.0);
            gradients(expected.batch_mean(), &bench.actor_weights())[1]
        })[0]
    }

    #[test]
    fn a_bandit_settles_where_reward_and_entropy_balance() {
        use {EntropyEstimate::*, EntropyMode::*};
        for (mode, estimate) in [(Regularized, Analytic), (Max, Sampled)] {
            let [below, at, above] =
                [0.8, 0.880_797, 0.95].map(|p| expected_slope(p, mode, estimate));
            assert!(below > 0.01 && at.abs() < 1e-5 && above < -0.01, "{below} {at} {above}");
        }
        // This mode credits only future entropy, and a bandit has no future.
        assert!((expected_slope(0.95, Max, Analytic) - 0.95 * 0.05).abs() < 1e-5);
    }
}
