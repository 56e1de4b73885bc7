//! Proximal policy optimisation (Schulman et al. 2017), with Stable-Baselines3's settings.

use rollick_graph::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::on_policy::{
    AdvantageScope, Epochs, Losses, OnPolicyAlgorithm, OnPolicySettings, Optimization,
    RolloutBatch, SeparateCritic, adam, refuse_for_linear_critic, settings,
};
use crate::settings::{Schedule, check};
use crate::{Context, Result};

settings! {
    /// PPO's settings.
    pub struct Ppo {
        /// Adam's step size.
        learning_rate: Schedule = Schedule::Constant(3e-4),
        /// Samples in each gradient step; with memory, rounded to whole sequences. An epoch's last
        /// minibatch may be short.
        batch_size: usize = 64,
        /// Passes over each rollout.
        n_epochs: usize = 10,
        /// What the policy maximises.
        objective: Objective = Objective::Clip,
        /// How far the probability ratio may move from 1 and still be rewarded.
        clip_range: Schedule = Schedule::Constant(0.2),
        /// How far a value may move from the rollout's and still be trained. It depends on the
        /// rewards' scale.
        clip_range_vf: Option<Schedule> = None,
        /// The samples over which advantages are normalised or made positive.
        advantage_scope: AdvantageScope = AdvantageScope::Minibatch,
        /// The weight of the value loss.
        vf_coef: f64 = 0.5,
        /// The limit on the norm of the whole gradient; `inf` for none.
        max_grad_norm: f64 = 0.5,
        /// End an update early, once a minibatch's approximate KL passes 1.5 times this.
        target_kl: Option<f64> = None,
        /// Passes in which the critic is fitted by an optimiser of its own. With 0, the policy's
        /// loss trains it.
        n_critic_updates: usize = 0,
        /// The step size of the critic's own optimiser.
        critic_learning_rate: Schedule = Schedule::Constant(1e-3),
    }
    common {}
}

/// The policy's objective, for an advantage A and a probability ratio ρ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Objective {
    /// min(ρA, clip(ρ)A)
    #[serde(alias = "clipped")]
    Clip,
    /// ρA
    Surrogate,
    /// A log π
    Vanilla,
}

impl OnPolicyAlgorithm for Ppo {
    /// Equation 9.
    fn losses(&self, batch: &RolloutBatch<'_>) -> Losses {
        let (ratio, clip_range) = (batch.ratio(), batch.scheduled("clip_range"));
        let objective = match self.objective {
            Objective::Clip => clipped_objective(ratio, batch.advantage, clip_range),
            Objective::Surrogate => ratio * batch.advantage,
            Objective::Vanilla => batch.log_prob * batch.advantage,
        };
        let value = match self.clip_range_vf {
            Some(_) => {
                clipped_value(batch.value, batch.old_value, batch.scheduled("clip_range_vf"))
            }
            None => batch.value,
        };

        let policy_loss = -objective;
        let entropy_loss = -batch.entropy;
        let value_loss = (value - batch.returns).square();
        Losses::new(policy_loss, entropy_loss, (self.vf_coef, value_loss))
            .with_statistic("clip_fraction", clip_range.less((ratio - 1.0).abs()))
    }

    fn optimization(&self) -> Optimization {
        let Self { n_epochs, batch_size, advantage_scope, target_kl, .. } = *self;
        let epochs = Epochs { n_epochs, batch_size, advantage_scope, target_kl };
        let critic = (self.n_critic_updates > 0).then(|| SeparateCritic {
            learning_rate: ("algo.critic_learning_rate", self.critic_learning_rate.clone()),
            n_epochs: self.n_critic_updates,
            batch_size,
        });

        Optimization::epochs(adam(self.max_grad_norm), &self.learning_rate, epochs)
            .separate_critic(critic)
            .schedule("clip_range", &self.clip_range)
            .schedule("clip_range_vf", &self.clip_range_vf)
    }

    fn settings(&self) -> OnPolicySettings {
        self.common()
    }

    fn validate(&self, context: Context<'_>) -> Result<()> {
        let default = Self::default();
        check::non_negative("algo.vf_coef", self.vf_coef)?;
        check::that(
            self.objective == Objective::Clip || self.clip_range == default.clip_range,
            "algo.clip_range",
            "has no effect unless algo.objective is \"clip\"",
        )?;

        let is_separate = self.n_critic_updates > 0;
        let in_loss = [
            ("algo.vf_coef", self.vf_coef != default.vf_coef),
            ("algo.clip_range_vf", self.clip_range_vf.is_some()),
        ];
        refuse_for_linear_critic(context, &in_loss)?;
        refuse_for_linear_critic(context, &[("algo.n_critic_updates", is_separate)])?;

        if is_separate {
            check::unused(
                &in_loss,
                "on a critic that is trained separately (algo.n_critic_updates)",
            )?;
        }
        check::that(
            is_separate || self.critic_learning_rate == default.critic_learning_rate,
            "algo.critic_learning_rate",
            "has no effect unless algo.n_critic_updates is above 0",
        )?;
        check::that(
            !context.network.q_head || self.clip_range_vf.is_none(),
            "algo.clip_range_vf",
            "cannot be used with network.q_head: a rollout keeps V, and the loss is on Q",
        )
    }
}

/// The pessimistic bound on each sample's policy improvement (equation 7).
fn clipped_objective(ratio: Tensor, advantage: Tensor, clip_range: Tensor) -> Tensor {
    let clipped = ratio.clamp(1.0 - clip_range, 1.0 + clip_range);
    (ratio * advantage).min(clipped * advantage)
}

/// The value, held within `clip_range` of the one that the rollout saw.
fn clipped_value(value: Tensor, old_value: Tensor, clip_range: Tensor) -> Tensor {
    old_value + (value - old_value).clamp(-clip_range, clip_range)
}

#[cfg(test)]
mod tests {
    use rollick_graph::gradients;

    use super::*;
    use crate::network::tests::evaluate;

    #[test]
    fn the_clipped_objective_is_pessimistic_in_all_four_corners() {
        let objective = evaluate(|| {
            let ratio = Tensor::constant(&[1.5, 1.5, 0.5, 0.5]);
            clipped_objective(ratio, Tensor::constant(&[1.0, -1.0, 1.0, -1.0]), 0.2.into())
        });
        assert_eq!(objective, [1.2, -1.5, 0.5, -0.8]);
    }

    #[test]
    fn at_a_ratio_of_one_the_clipped_objective_has_the_policy_gradient() {
        let slopes = evaluate(|| {
            let (log_prob, advantage) =
                (Tensor::constant(&[-0.3, -2.0]), Tensor::constant(&[3.0, -5.0]));
            let ratio = (log_prob - log_prob.stop_gradient()).exp();
            let objectives =
                [log_prob * advantage, clipped_objective(ratio, advantage, 0.2.into())];
            Tensor::concat(&objectives.map(|objective| gradients(objective.sum(), &[log_prob])[0]))
        });
        assert_eq!(slopes, [3.0, -5.0, 3.0, -5.0]);
    }

    #[test]
    fn a_value_that_jumps_to_its_target_is_charged_as_if_clipped() {
        let [loss] = evaluate(|| {
            (clipped_value(Tensor::constant(&[1.0]), 0.0.into(), 0.2.into()) - 1.0).square()
        });
        assert!((loss - 0.64).abs() < 1e-6);
    }
}
