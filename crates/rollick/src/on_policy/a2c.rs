//! The synchronous advantage actor-critic (Mnih et al. 2016), with Stable-Baselines3's settings:
//! the vanilla policy gradient on short rollouts, with the critic in the same loss.

use rollick_graph::RmsProp;

use super::learner::OnPolicy;
use super::optimizer::{adam, policy_descent};
use super::settings::{LoopSettings, refuse_for_linear_critic, settings};
use super::vpg::PolicyGradient;
use crate::Result;
use crate::config::Config;
use crate::network::{ActorCritic, Builder};
use crate::run::Learner;
use crate::settings::{Schedule, check};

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
    common { n_steps: 5, gae_lambda: 1.0, normalize_advantage: false }
}

impl A2c {
    pub(crate) fn validate(&self, config: &Config) -> Result<()> {
        self.loop_settings().validate(config)?;
        self.learning_rate.validate("algo.learning_rate")?;
        check::non_negative("algo.vf_coef", self.vf_coef)?;
        check::positive("algo.max_grad_norm", self.max_grad_norm)?;
        check::within("algo.rms_prop_eps", self.rms_prop_eps, 1e-20..=1e20)?;

        let default = Self::default();
        check::that(
            self.use_rms_prop || self.rms_prop_eps == default.rms_prop_eps,
            "algo.rms_prop_eps",
            "has no effect unless algo.use_rms_prop is true",
        )?;
        refuse_for_linear_critic(config, &[("algo.vf_coef", self.vf_coef != default.vf_coef)])
    }

    fn learner(
        &self,
        config: &Config,
        network: &ActorCritic,
        builder: &mut Builder<'_>,
    ) -> Result<Box<dyn Learner>> {
        let max_norm = self.max_grad_norm;
        let rule = match self.use_rms_prop {
            true => RmsProp { decay: 0.99, epsilon: self.rms_prop_eps, max_norm }.into(),
            false => adam(max_norm),
        };
        OnPolicy::declare(self.loop_settings(), config, network, builder, |blueprint, samples| {
            let descent = policy_descent(blueprint, network, samples, rule, &self.learning_rate);
            PolicyGradient::declare(blueprint, network, samples, descent, self.vf_coef)
        })
    }

    fn loop_settings(&self) -> LoopSettings {
        self.common()
    }
}
