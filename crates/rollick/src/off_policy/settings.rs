//! The settings that every off-policy algorithm has.

use rollick_graph::{Adam, Blueprint, Group};

use crate::Result;
use crate::learning::ScheduledOptimizer;
use crate::settings::{Interval, Schedule, check};

/// Defines an algorithm's table: its own keys with their defaults, and then the common keys with
/// the defaults that it picks. Serde's `flatten` would lose the errors for unknown keys.
macro_rules! settings {
    (
        $(#[$doc:meta])*
        pub struct $name:ident {
            $($(#[$field_doc:meta])* $field:ident: $type:ty = $default:expr,)*
        }
        common { $($common:ident: $value:expr,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
            /// Adam's step size.
            pub learning_rate: crate::config::Schedule,
            /// The limit on the norm of each network's gradient; `inf` for none.
            pub max_grad_norm: f64,
            /// The observations that replay keeps, over all copies.
            pub buffer_size: usize,
            /// The warm-up of random actions before learning: steps over all copies, or
            /// `[n, "episode"]`.
            pub learning_starts: crate::settings::Interval,
            /// How often to learn: steps of each copy, or `[n, "episode"]`.
            pub train_freq: crate::settings::Interval,
            /// Gradient steps each time; -1 for as many as there are new transitions.
            pub gradient_steps: i64,
            /// Samples in each gradient step. With memory it is rounded to whole sequences, and for
            /// RDPG it counts them.
            pub batch_size: usize,
            /// How far each update of a target network moves it to the trained one.
            pub tau: f64,
            /// The discount.
            pub gamma: f64,
            /// The rewards that a target sums before it bootstraps.
            pub n_steps: usize,
            /// What rewards are multiplied by in targets. Logged returns stay raw.
            pub reward_scale: f64,
            /// Replay transitions more often the larger their last error was.
            pub prioritized: bool,
            /// The power of the error that sets a priority.
            pub prioritized_alpha: f64,
            /// How fully sample weights undo the bias of priorities.
            pub prioritized_beta: crate::config::Schedule,
        }

        impl Default for $name {
            #[allow(clippy::needless_update, reason = "an algorithm may pick any of the defaults")]
            fn default() -> Self {
                let common = super::settings::LoopSettings { $($common: $value,)* ..Default::default() };
                Self {
                    $($field: $default,)*
                    learning_rate: common.learning_rate,
                    max_grad_norm: common.max_grad_norm,
                    buffer_size: common.buffer_size,
                    learning_starts: common.learning_starts,
                    train_freq: common.train_freq,
                    gradient_steps: common.gradient_steps,
                    batch_size: common.batch_size,
                    tau: common.tau,
                    gamma: common.gamma,
                    n_steps: common.n_steps,
                    reward_scale: common.reward_scale,
                    prioritized: common.prioritized,
                    prioritized_alpha: common.prioritized_alpha,
                    prioritized_beta: common.prioritized_beta,
                }
            }
        }

        impl $name {
            fn common(&self) -> super::settings::LoopSettings {
                super::settings::LoopSettings {
                    learning_rate: self.learning_rate.clone(),
                    max_grad_norm: self.max_grad_norm,
                    buffer_size: self.buffer_size,
                    learning_starts: self.learning_starts,
                    train_freq: self.train_freq,
                    gradient_steps: self.gradient_steps,
                    batch_size: self.batch_size,
                    tau: self.tau,
                    gamma: self.gamma,
                    n_steps: self.n_steps,
                    reward_scale: self.reward_scale,
                    prioritized: self.prioritized,
                    prioritized_alpha: self.prioritized_alpha,
                    prioritized_beta: self.prioritized_beta.clone(),
                    ..Default::default()
                }
            }
        }
    };
}
pub(super) use settings;

/// What the loop needs to know of an algorithm's settings.
#[derive(Clone)]
pub struct LoopSettings {
    pub learning_rate: Schedule,
    pub max_grad_norm: f64,
    pub buffer_size: usize,
    pub learning_starts: Interval,
    pub train_freq: Interval,
    pub gradient_steps: i64,
    pub batch_size: usize,
    pub tau: f64,
    pub gamma: f64,
    pub n_steps: usize,
    pub reward_scale: f64,
    pub prioritized: bool,
    pub prioritized_alpha: f64,
    pub prioritized_beta: Schedule,
    /// Whether `batch_size` counts sequences rather than samples.
    pub batches_sequences: bool,
    /// Whether it learns from samples of replay at all.
    pub samples_replay: bool,
    /// The steps for which a draw of the policy's own noise lasts.
    pub noise_period: Option<u64>,
}

/// Stable-Baselines3's defaults for DDPG.
impl Default for LoopSettings {
    fn default() -> Self {
        Self {
            learning_rate: Schedule::Constant(1e-3),
            max_grad_norm: f64::INFINITY,
            buffer_size: 1_000_000,
            learning_starts: Interval::Steps(100),
            train_freq: Interval::Steps(1),
            gradient_steps: 1,
            batch_size: 256,
            tau: 0.005,
            gamma: 0.99,
            n_steps: 1,
            reward_scale: 1.0,
            prioritized: false,
            prioritized_alpha: 0.4,
            prioritized_beta: Schedule::Linear { linear: [0.6, 1.0] },
            batches_sequences: false,
            samples_replay: true,
            noise_period: Some(1),
        }
    }
}

impl LoopSettings {
    pub fn validate(&self) -> Result<()> {
        self.learning_rate.validate("algo.learning_rate")?;
        check::positive("algo.max_grad_norm", self.max_grad_norm)?;
        check::within("algo.buffer_size", self.buffer_size, 1..=1 << 31)?;
        check::that(!self.train_freq.has_passed(0, 0), "algo.train_freq", "must be at least 1")?;
        check::that(
            self.gradient_steps > 0 || self.gradient_steps == -1,
            "algo.gradient_steps",
            "must be at least 1, or -1 for one to each new transition",
        )?;
        check::within("algo.batch_size", self.batch_size, 1..=1 << 24)?;
        check::positive("algo.tau", self.tau)?;
        check::within("algo.tau", self.tau, 0.0..=1.0)?;
        check::within("algo.gamma", self.gamma, 0.0..=1.0)?;
        check::within("algo.n_steps", self.n_steps, 1..=1_024)?;
        check::positive("algo.reward_scale", self.reward_scale)?;
        check::finite("algo.reward_scale", self.reward_scale)?;

        check::within("algo.prioritized_alpha", self.prioritized_alpha, 0.0..=2.0)?;
        self.prioritized_beta.validate("algo.prioritized_beta")?;
        let default = Self::default();
        let changes = [
            ("algo.prioritized_alpha", self.prioritized_alpha != default.prioritized_alpha),
            ("algo.prioritized_beta", self.prioritized_beta != default.prioritized_beta),
        ];
        if !self.prioritized {
            check::unused(&changes, "unless algo.prioritized is true")?;
        }
        Ok(())
    }

    /// Adam for a group, on a learning rate of its own if it has one.
    pub fn descent(
        &self,
        blueprint: &mut Blueprint,
        name: &str,
        group: Group,
        own_rate: Option<(&'static str, Schedule)>,
    ) -> ScheduledOptimizer {
        let schedule = own_rate.unwrap_or(("algo.learning_rate", self.learning_rate.clone()));
        let adam = Adam { max_norm: self.max_grad_norm, ..Adam::default() };
        ScheduledOptimizer::declare(blueprint, name, &[group], adam.into(), schedule)
    }
}

/// The step sizes of an actor and its critics, where they differ from `algo.learning_rate`.
#[derive(Clone, Copy)]
pub struct OwnRates<'a> {
    pub actor: &'a Option<Schedule>,
    pub critic: &'a Option<Schedule>,
}

impl OwnRates<'_> {
    pub fn of_actor(self) -> Option<(&'static str, Schedule)> {
        Some(("algo.actor_learning_rate", self.actor.clone()?))
    }

    pub fn of_critic(self) -> Option<(&'static str, Schedule)> {
        Some(("algo.critic_learning_rate", self.critic.clone()?))
    }

    /// `is_common_unused` says that the common rate was set, and nothing else would take it.
    pub fn validate(self, is_common_unused: bool) -> Result<()> {
        for (key, rate) in self.of_actor().into_iter().chain(self.of_critic()) {
            rate.validate(key)?;
        }
        check::that(
            !(is_common_unused && self.actor.is_some() && self.critic.is_some()),
            "algo.learning_rate",
            "has no effect when the actor and the critic each have their own",
        )
    }
}
