//! Tuned settings for particular tasks, embedded from `recipes/`.

use crate::Result;
use crate::settings::Settings;

/// Settings that are known to work for one algorithm on one environment.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Recipe {
    /// The algorithm's name.
    pub algo: &'static str,
    /// The environment's id.
    pub env: &'static str,
    /// The config file.
    pub text: &'static str,
    /// Where that file is in this crate.
    pub path: &'static str,
}

macro_rules! recipes {
    ($($algo:literal / $env:literal $(in $file:literal)?,)*) => {
        &[$(Recipe {
            algo: $algo,
            env: $env,
            path: recipes!(@path $algo, $($file,)? $env),
            text: include_str!(concat!("../", recipes!(@path $algo, $($file,)? $env))),
        }),*]
    };
    // A file has its environment's name, unless no file may.
    (@path $algo:literal, $name:literal $(, $id:literal)?) => {
        concat!("recipes/", $algo, "/", $name, ".toml")
    };
}

impl Recipe {
    /// Every recipe.
    pub const ALL: &[Self] = recipes![
        "ppo" / "CartPole-v1",
        "ppo" / "Pendulum-v1",
        "ppo" / "Acrobot-v1",
        "ppo" / "MountainCar-v0",
        "ppo" / "MountainCarContinuous-v0",
        "ppo" / "CartPoleNoVel-v1",
        "ppo" / "Cue-v0",
        "ppo" / "Catch-v0",
        "ppo" / "Goals-v0",
        "ppo" / "LunarLander-v3",
        "ppo" / "InvertedPendulum-v5",
        "ppo" / "Hopper-v5",
        "ppo" / "HalfCheetah-v5",
        "ppo" / "Walker2d-v5",
        "ppo" / "MinAtar/Breakout-v1",
        "ppo" / "MiniGrid-MultiRoom-N4-S5-v1",
        "ppo" / "mpe2.simple_spread_v4:parallel_env" in "simple_spread_v4",
        "a2c" / "CartPole-v1",
        "vpg" / "CartPole-v1",
        "trpo" / "CartPole-v1",
        "trpo" / "Hopper-v5",
        "pqn" / "CartPole-v1",
        "pqn" / "MinAtar/Breakout-v1",
        "dqn" / "CartPole-v1",
        "dqn" / "Catch-v0",
        "dqn" / "LunarLander-v3",
        "dqn" / "MinAtar/Breakout-v1",
        "ddpg" / "Pendulum-v1",
        "td3" / "Pendulum-v1",
        "td3" / "HalfCheetah-v5",
        "td3" / "Hopper-v5",
        "sac" / "Pendulum-v1",
        "sac" / "PendulumNoVel-v1",
        "sac" / "HalfCheetah-v5",
        "sac" / "Hopper-v5",
        "sac" / "FetchReach-v4",
        "tqc" / "Pendulum-v1",
        "tqc" / "Hopper-v5",
        "crossq" / "Pendulum-v1",
        "crossq" / "Hopper-v5",
        "td7" / "Pendulum-v1",
        "td7" / "HalfCheetah-v5",
        "td7" / "Hopper-v5",
        "naf" / "Pendulum-v1",
        "rdpg" / "CueContinuous-v0",
    ];

    /// The recipe for this pair, in any letter case.
    pub fn find(algo: &str, env: &str) -> Option<Self> {
        let matches = |recipe: &&Self| {
            recipe.algo.eq_ignore_ascii_case(algo) && recipe.env.eq_ignore_ascii_case(env)
        };
        Self::ALL.iter().find(matches).copied()
    }

    /// The recipe's settings, to which more can be added.
    pub fn settings(&self) -> Result<Settings> {
        Settings::from_toml(self.text, self.path)
    }

    /// The same, without what a run takes from the policy in its `start_from`.
    #[doc(hidden)]
    pub fn settings_for_a_saved_policy(&self) -> Result<Settings> {
        let mut settings = self.settings()?;
        for key in ["network", "env.frame_stack", "env.normalize_obs", "env.clip_obs"] {
            settings.remove(key);
        }
        Ok(settings)
    }
}
