//! Trust region policy optimisation (Schulman et al. 2015), with sb3-contrib's settings.

use super::on_policy::{
    Losses, OnPolicyAlgorithm, OnPolicySettings, Optimization, RolloutBatch, SeparateCritic,
    TrustRegion, refuse_for_linear_critic, settings,
};
use crate::settings::Schedule;
use crate::{Context, Result};

settings! {
    /// TRPO's settings.
    pub struct Trpo {
        /// The limit on each update's mean KL(old ‖ new).
        target_kl: f64 = 0.01,
        /// Iterations of conjugate gradients.
        cg_max_steps: usize = 15,
        /// What is added to the diagonal of the Fisher matrix.
        cg_damping: f64 = 0.1,
        /// What a step that fails is multiplied by.
        line_search_shrinking_factor: f64 = 0.8,
        /// The steps tried before an update is rejected.
        line_search_max_iter: usize = 10,
        /// Improve the policy on only every n-th sample; with memory, every n-th sequence.
        sub_sampling_factor: usize = 1,
        /// The step size of the critic's Adam.
        learning_rate: Schedule = Schedule::Constant(1e-3),
        /// The critic's passes over each rollout.
        n_critic_updates: usize = 10,
        /// Samples in each of the critic's steps.
        batch_size: usize = 128,
    }
    common {}
}

impl OnPolicyAlgorithm for Trpo {
    /// Equation 14, whose constraint is the trust region.
    fn losses(&self, batch: &RolloutBatch<'_>) -> Losses {
        let policy_loss = -(batch.ratio() * batch.advantage);
        let value_loss = (batch.value - batch.returns).square();
        Losses::new(policy_loss, -batch.entropy, (1.0, value_loss))
    }

    fn optimization(&self) -> Optimization {
        let region = TrustRegion {
            target_kl: self.target_kl,
            cg_max_steps: self.cg_max_steps,
            cg_damping: self.cg_damping,
            line_search_shrinking_factor: self.line_search_shrinking_factor,
            line_search_max_iter: self.line_search_max_iter,
            sub_sampling_factor: self.sub_sampling_factor,
        };
        let critic = SeparateCritic {
            learning_rate: ("algo.learning_rate", self.learning_rate.clone()),
            n_epochs: self.n_critic_updates,
            batch_size: self.batch_size,
        };
        Optimization::natural_gradient(region, critic)
    }

    fn settings(&self) -> OnPolicySettings {
        self.common()
    }

    fn validate(&self, context: Context<'_>) -> Result<()> {
        let default = Self::default();
        let of_the_critic = [
            ("algo.learning_rate", self.learning_rate != default.learning_rate),
            ("algo.n_critic_updates", self.n_critic_updates != default.n_critic_updates),
            ("algo.batch_size", self.batch_size != default.batch_size),
        ];
        refuse_for_linear_critic(context, &of_the_critic)
    }
}
