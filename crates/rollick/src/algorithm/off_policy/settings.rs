//! The settings that every off-policy algorithm has.

use crate::Result;
use crate::settings::{Interval, Schedule, check};

/// Defines an off-policy algorithm's table: its own keys, and then these. The defaults are
/// Stable-Baselines3's for DDPG.
macro_rules! settings {
    ($($table:tt)*) => { crate::algorithm::table::table! {
        OffPolicySettings {
            /// Adam's step size.
            learning_rate: crate::settings::Schedule = Schedule::Constant(1e-3),
            /// The limit on the norm of each network's gradient; `inf` for none.
            max_grad_norm: f64 = f64::INFINITY,
            /// The observations that replay keeps, over all copies.
            buffer_size: usize = 1_000_000,
            /// The warm-up of random actions before learning: steps over all copies, or
            /// `[n, "episode"]`.
            learning_starts: crate::settings::Interval = Interval::Steps(100),
            /// How often to learn: steps of each copy, or `[n, "episode"]`.
            train_freq: crate::settings::Interval = Interval::Steps(1),
            /// Gradient steps each time; -1 for as many as there are new transitions.
            gradient_steps: i64 = 1,
            /// Samples in each gradient step. With memory it is rounded to whole sequences, and for
            /// RDPG it counts them.
            batch_size: usize = 256,
            /// How far each update of a target network moves it to the trained one.
            tau: f64 = 0.005,
            /// The discount.
            gamma: f64 = 0.99,
            /// The rewards that a target sums before it bootstraps.
            n_steps: usize = 1,
            /// What rewards are multiplied by in targets. Logged returns stay raw.
            reward_scale: f64 = 1.0,
            /// Replay transitions more often the larger their last error was.
            prioritized: bool = false,
            /// The power of the error that sets a priority.
            prioritized_alpha: f64 = 0.4,
            /// How fully sample weights undo the bias of priorities.
            prioritized_beta: crate::settings::Schedule = Schedule::Linear { linear: [0.6, 1.0] },
        }
        $($table)*
    } };
}
pub(crate) use settings;

settings!();

impl OffPolicySettings {
    pub(crate) fn validate(&self, default: &Self) -> Result<()> {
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
        let changes = [
            ("algo.prioritized_alpha", self.prioritized_alpha != default.prioritized_alpha),
            ("algo.prioritized_beta", self.prioritized_beta != default.prioritized_beta),
        ];
        if !self.prioritized {
            check::unused(&changes, "unless algo.prioritized is true")?;
        }
        Ok(())
    }
}

/// Checks the step sizes that an actor and its critics may have of their own. `is_common_spare`
/// says that `algo.learning_rate` was set, and that nothing but those two would take it.
pub fn validate_own_rates(
    actor: &Option<Schedule>,
    critic: &Option<Schedule>,
    is_common_spare: bool,
) -> Result<()> {
    actor.iter().try_for_each(|rate| rate.validate("algo.actor_learning_rate"))?;
    critic.iter().try_for_each(|rate| rate.validate("algo.critic_learning_rate"))?;
    check::that(
        !(is_common_spare && actor.is_some() && critic.is_some()),
        "algo.learning_rate",
        "has no effect when the actor and the critic each have their own",
    )
}
