//! The settings that every on-policy algorithm has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entropy::{Entropy, EntropyEstimate, EntropyMode};
use crate::network::Critic;
use crate::settings::{Schedule, check};
use crate::{Context, Result};

/// Defines an on-policy algorithm's table: its own keys, and then these.
macro_rules! settings {
    ($($table:tt)*) => { crate::algorithm::table::table! {
        OnPolicySettings {
            /// Steps that each copy of the environment takes between updates.
            n_steps: usize = 2_048,
            /// The discount.
            gamma: f64 = 0.99,
            /// How far advantages trust sampled returns (1) over the critic (0).
            gae_lambda: f64 = 0.95,
            /// What the critic is fitted to.
            critic_target: crate::algorithm::on_policy::CriticTarget = CriticTarget::Gae,
            /// Give advantages zero mean and unit deviation.
            normalize_advantage: bool = true,
            /// Normalise by the sample deviation, as Stable-Baselines3 does, and not the population's.
            /// A minibatch of one sample then stays as it is.
            bessel_correction: bool = false,
            /// After any normalising, shift advantages so that the lowest is just above 0.
            positive_advantage: bool = false,
            /// The weight of the entropy.
            ent_coef: crate::settings::Schedule = Schedule::Constant(0.0),
            /// Where the entropy is paid.
            entropy_mode: crate::algorithm::on_policy::EntropyMode = EntropyMode::Regularized,
            /// How the entropy is measured.
            entropy_estimate: crate::algorithm::on_policy::EntropyEstimate = EntropyEstimate::Analytic,
            /// Pass the entropy through softplus, which keeps it positive.
            entropy_softplus: bool = false,
            /// Whether no gradient flows through the entropy; by default only in the `max` mode.
            entropy_stop_gradient: Option<bool> = None,
            /// Explore with smooth, state-dependent noise (gSDE). Needs continuous actions.
            use_sde: bool = false,
            /// Steps between draws of that noise; -1 draws it only as a rollout starts.
            sde_sample_freq: i64 = -1,
            /// Log each update's exact KL(old ‖ new) as `train/kl`, at the cost of one more pass.
            log_kl: bool = false,
        }
        $($table)*
    } };
}
pub(crate) use settings;

settings!();

/// What the critic is fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CriticTarget {
    /// Its own value plus the advantage.
    Gae,
    /// Plain discounted returns, bootstrapped only where an episode was cut.
    Returns,
}

pub const TOO_FEW_TO_NORMALIZE: &str = "is too small: one sample's normalised advantage is 0; \
     raise it, or turn algo.normalize_advantage off";

impl OnPolicySettings {
    pub(crate) fn entropy(&self) -> Entropy {
        Entropy {
            mode: self.entropy_mode,
            estimate: self.entropy_estimate,
            softplus: self.entropy_softplus,
            stop_gradient: self.entropy_stop_gradient,
        }
    }

    pub(crate) fn validate(&self, context: Context<'_>) -> Result<()> {
        check::count("algo.n_steps", self.n_steps as u64)?;
        check::within("algo.gamma", self.gamma, 0.0..=1.0)?;
        check::within("algo.gae_lambda", self.gae_lambda, 0.0..=1.0)?;
        check::that(
            self.gae_lambda < 1.0 || self.critic_target == CriticTarget::Gae,
            "algo.critic_target",
            "has no effect when algo.gae_lambda is 1: the targets are plain returns already",
        )?;
        self.entropy().validate(&self.ent_coef)?;
        let is_idle = self.bessel_correction && !self.normalize_advantage;
        let reason = "unless algo.normalize_advantage is true";
        check::unused(&[("algo.bessel_correction", is_idle)], reason)?;
        check::sde_period(self.use_sde, self.sde_sample_freq)?;

        // Rows are numbered by `u32`.
        let rows = self.n_steps as u128 * context.env.copies() as u128;
        check::that(rows > 1 || !self.normalize_advantage, "algo.n_steps", TOO_FEW_TO_NORMALIZE)?;
        check::that(
            rows <= 1 << 30,
            if context.env.copies() > self.n_steps { "env.n_envs" } else { "algo.n_steps" },
            format_args!(
                "is too large to fit in memory: env.n_envs × algo.n_steps is {rows}, and at most 2^30"
            ),
        )
    }
}

/// Refuses settings of a critic network, each given with whether it was changed, if the critic is
/// the linear baseline.
pub fn refuse_for_linear_critic(context: Context<'_>, settings: &[(&str, bool)]) -> Result<()> {
    if context.network.critic != Some(Critic::Linear) {
        return Ok(());
    }
    check::unused(settings, "on the linear critic, which is fitted exactly")
}
