//! The settings that every on-policy algorithm has.

use super::advantage::CriticTarget;
use super::baseline::StandAloneSettings;
use super::entropy::Entropy;
use crate::Result;
use crate::config::Config;
use crate::network::Critic;
use crate::settings::check;

/// Defines an algorithm's table: its own keys with their defaults, and then the common keys, of
/// which it picks three defaults. Serde's `flatten` would lose the errors for unknown keys.
macro_rules! settings {
    (
        $(#[$doc:meta])*
        pub struct $name:ident {
            $($(#[$field_doc:meta])* $field:ident: $type:ty = $default:expr,)*
        }
        common { n_steps: $n_steps:expr, gae_lambda: $lambda:expr, normalize_advantage: $centres:expr }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
            /// Steps that each copy of the environment takes between updates.
            pub n_steps: usize,
            /// The discount.
            pub gamma: f64,
            /// How far advantages trust sampled returns (1) over the critic (0).
            pub gae_lambda: f64,
            /// What the critic is fitted to.
            pub critic_target: super::CriticTarget,
            /// Give advantages zero mean and unit deviation.
            pub normalize_advantage: bool,
            /// After any normalising, shift advantages so that the lowest is just above 0.
            pub positive_advantage: bool,
            /// The weight of the entropy.
            pub ent_coef: f64,
            /// Where the entropy is paid.
            pub entropy_mode: super::EntropyMode,
            /// How the entropy is measured.
            pub entropy_estimate: super::EntropyEstimate,
            /// Encoded the entropy through softplus, which keeps it positive.
            pub entropy_softplus: bool,
            /// Whether no gradient flows through the entropy; by default only in the `max` mode.
            pub entropy_stop_gradient: Option<bool>,
            /// Explore with smooth, state-dependent noise (gSDE). Needs continuous actions.
            pub use_sde: bool,
            /// Steps between draws of that noise; -1 draws it only as a rollout starts.
            pub sde_sample_freq: i64,
            /// Log each update's exact KL(old ‖ new) as `train/kl`, at the cost of one more pass.
            pub log_kl: bool,
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($field: $default,)*
                    n_steps: $n_steps,
                    gamma: 0.99,
                    gae_lambda: $lambda,
                    critic_target: super::CriticTarget::Gae,
                    normalize_advantage: $centres,
                    positive_advantage: false,
                    ent_coef: 0.0,
                    entropy_mode: super::EntropyMode::Regularized,
                    entropy_estimate: super::EntropyEstimate::Analytic,
                    entropy_softplus: false,
                    entropy_stop_gradient: None,
                    use_sde: false,
                    sde_sample_freq: -1,
                    log_kl: false,
                }
            }
        }

        impl $name {
            fn common(&self) -> super::settings::LoopSettings {
                super::settings::LoopSettings {
                    n_steps: self.n_steps,
                    gamma: self.gamma,
                    gae_lambda: self.gae_lambda,
                    critic_target: self.critic_target,
                    normalize_advantage: self.normalize_advantage,
                    positive_advantage: self.positive_advantage,
                    entropy: super::entropy::Entropy {
                        weight: self.ent_coef,
                        mode: self.entropy_mode,
                        estimate: self.entropy_estimate,
                        softplus: self.entropy_softplus,
                        stop_gradient: self.entropy_stop_gradient,
                    },
                    use_sde: self.use_sde,
                    sde_sample_freq: self.sde_sample_freq,
                    log_kl: self.log_kl,
                    keeps_distributions: false,
                    has_optimizer: true,
                    largest_batch: usize::MAX,
                    stand_alone_critic: None,
                }
            }

            pub(crate) fn demands(&self) -> crate::network::NetworkDefaults {
                crate::network::NetworkDefaults {
                    may_share_weights: self.loop_settings().stand_alone_critic.is_none(),
                    ..crate::network::NetworkDefaults::of(crate::network::Model::ActorCritic { use_sde: self.use_sde })
                }
            }

            pub(crate) fn declare(
                &self,
                config: &crate::Config,
                spec: &crate::network::PolicySpec,
                builder: &mut crate::network::Builder<'_>,
            ) -> crate::Result<crate::config::Declared> {
                let preprocessor = crate::network::Preprocessor::declare(builder, spec)?;
 let network = crate::network::ActorCritic::declare(builder, spec, preprocessor)?;
                let learner = self.learner(config, &network, builder)?;
                Ok((std::sync::Arc::new(network), learner))
            }
        }
    };
}
pub(super) use settings;

/// What the loop needs to know of an algorithm's settings.
#[derive(Clone)]
pub struct LoopSettings {
    pub n_steps: usize,
    pub gamma: f64,
    pub gae_lambda: f64,
    pub critic_target: CriticTarget,
    pub normalize_advantage: bool,
    pub positive_advantage: bool,
    pub entropy: Entropy,
    pub use_sde: bool,
    pub sde_sample_freq: i64,
    pub log_kl: bool,
    pub keeps_distributions: bool,
    /// Whether the policy follows a loss's gradient, so that other losses can join that one.
    pub has_optimizer: bool,
    /// The most samples that a loss is taken over.
    pub largest_batch: usize,
    /// Without this, the algorithm's own loss trains a critic that is a network.
    pub stand_alone_critic: Option<StandAloneSettings>,
}

pub const TOO_FEW_TO_NORMALIZE: &str = "is too small: one sample's normalised advantage is 0; \
     raise it, or turn algo.normalize_advantage off";

impl LoopSettings {
    pub fn validate(&self, config: &Config) -> Result<()> {
        check::count("algo.n_steps", self.n_steps as u64)?;
        check::within("algo.gamma", self.gamma, 0.0..=1.0)?;
        check::within("algo.gae_lambda", self.gae_lambda, 0.0..=1.0)?;
        check::that(
            self.gae_lambda < 1.0 || self.critic_target == CriticTarget::Gae,
            "algo.critic_target",
            "has no effect when algo.gae_lambda is 1: the targets are plain returns already",
        )?;
        self.entropy.validate()?;

        check::sde_period(self.use_sde, self.sde_sample_freq)?;

        if let Some(critic) = &self.stand_alone_critic {
            critic.validate()?;
            check::that(
                !config.network.critic.as_ref().is_some_and(Critic::shares_weights),
                "network.critic",
                format_args!(
                    "cannot share weights with the actor here: {} fits it on its own \
                     (algo.n_critic_updates), which would move the policy; use \"copy\"",
                    config.algo.name()
                ),
            )?;
        }

        // Rows are numbered by `u32`.
        let rows = self.n_steps as u128 * config.env.n_envs as u128;
        check::that(rows > 1 || !self.normalize_advantage, "algo.n_steps", TOO_FEW_TO_NORMALIZE)?;
        check::that(
            rows <= 1 << 30,
            if config.env.n_envs > self.n_steps { "env.n_envs" } else { "algo.n_steps" },
            format_args!(
                "is too large to fit in memory: env.n_envs × algo.n_steps is {rows}, and at most 2^30"
            ),
        )
    }
}

/// Refuses settings of a critic network, each given with whether it was changed, if the critic is
/// the linear baseline.
pub fn refuse_for_linear_critic(config: &Config, settings: &[(&str, bool)]) -> Result<()> {
    if config.network.critic != Some(Critic::Linear) {
        return Ok(());
    }
    check::unused(settings, "on the linear critic, which is fitted exactly")
}
