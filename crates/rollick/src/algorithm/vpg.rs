//! The vanilla policy gradient (Williams 1992): one step on each rollout, against a baseline that
//! is trained separately.

use super::on_policy::{
    Losses, OnPolicyAlgorithm, OnPolicySettings, Optimization, RolloutBatch, SeparateCritic, adam,
    refuse_for_linear_critic, settings,
};
use crate::settings::Schedule;
use crate::{Context, Result};

settings! {
    /// VPG's settings.
    pub struct Vpg {
        /// The step size of the policy's Adam.
        learning_rate: Schedule = Schedule::Constant(3e-3),
        /// The limit on the norm of the policy's gradient; `inf` for none.
        max_grad_norm: f64 = f64::INFINITY,
        /// The step size of the critic's Adam.
        critic_learning_rate: Schedule = Schedule::Constant(1e-3),
        /// The critic's passes over each rollout.
        n_critic_updates: usize = 10,
        /// Samples in each of the critic's steps.
        batch_size: usize = 128,
    }
    common {}
}

impl OnPolicyAlgorithm for Vpg {
    fn losses(&self, batch: &RolloutBatch<'_>) -> Losses {
        let policy_loss = -(batch.log_prob * batch.advantage);
        let value_loss = (batch.value - batch.returns).square();
        Losses::new(policy_loss, -batch.entropy, (1.0, value_loss))
    }

    fn optimization(&self) -> Optimization {
        let critic = SeparateCritic {
            learning_rate: ("algo.critic_learning_rate", self.critic_learning_rate.clone()),
            n_epochs: self.n_critic_updates,
            batch_size: self.batch_size,
        };
        Optimization::one_step(adam(self.max_grad_norm), &self.learning_rate)
            .separate_critic(critic)
    }

    fn settings(&self) -> OnPolicySettings {
        self.common()
    }

    fn validate(&self, context: Context<'_>) -> Result<()> {
        let default = Self::default();
        let of_the_critic = [
            (
                "algo.critic_learning_rate",
                self.critic_learning_rate != default.critic_learning_rate,
            ),
            ("algo.n_critic_updates", self.n_critic_updates != default.n_critic_updates),
            ("algo.batch_size", self.batch_size != default.batch_size),
        ];
        refuse_for_linear_critic(context, &of_the_critic)
    }
}
