//! The synchronous advantage actor-critic (Mnih et al. 2016), with Stable-Baselines3's settings:
//! the vanilla policy gradient on short rollouts, with the critic in the same loss.

use rollick_graph::RmsProp;

use super::on_policy::{
    Losses, OnPolicyAlgorithm, OnPolicySettings, Optimization, RolloutBatch, adam,
    refuse_for_linear_critic, settings,
};
use crate::settings::{Schedule, check};
use crate::{Context, Result};

settings! {
    /// A2C's settings.
    pub struct A2c {
        /// The optimiser's step size.
        learning_rate: Schedule = Schedule::Constant(7e-4),
        /// The weight of the value loss.
        vf_coef: f64 = 0.5,
        /// The limit on the norm of the whole gradient; `inf` for none.
        max_grad_norm: f64 = 0.5,
        /// Use RMSProp, rather than Adam.
        use_rms_prop: bool = true,
        /// What RMSProp adds to the root of its mean square.
        rms_prop_eps: f64 = 1e-5,
    }
    common {
        n_steps: 5,
        gae_lambda: 1.0,
        normalize_advantage: false,
    }
}

impl OnPolicyAlgorithm for A2c {
    fn losses(&self, batch: &RolloutBatch<'_>) -> Losses {
        let policy_loss = -(batch.log_prob * batch.advantage);
        let value_loss = (batch.value - batch.returns).square();
        Losses::new(policy_loss, -batch.entropy, (self.vf_coef, value_loss))
    }

    fn optimization(&self) -> Optimization {
        let max_norm = self.max_grad_norm;
        let rule = match self.use_rms_prop {
            true => RmsProp { epsilon: self.rms_prop_eps, max_norm, ..RmsProp::default() }.into(),
            false => adam(max_norm),
        };
        Optimization::one_step(rule, &self.learning_rate)
    }

    fn settings(&self) -> OnPolicySettings {
        self.common()
    }

    fn validate(&self, context: Context<'_>) -> Result<()> {
        check::non_negative("algo.vf_coef", self.vf_coef)?;
        check::within("algo.rms_prop_eps", self.rms_prop_eps, 1e-20..=1e20)?;

        let default = Self::default();
        check::that(
            self.use_rms_prop || self.rms_prop_eps == default.rms_prop_eps,
            "algo.rms_prop_eps",
            "has no effect unless algo.use_rms_prop is true",
        )?;
        refuse_for_linear_critic(context, &[("algo.vf_coef", self.vf_coef != default.vf_coef)])
    }
}
