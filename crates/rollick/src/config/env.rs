//! The `[env]` table.

use rollick_env::Native;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check;
use crate::Result;

/// The environment, and what is done to its observations and rewards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EnvConfig {
    /// A native environment's id, else a Gymnasium one.
    pub id: String,
    /// Whose version of the id to use.
    pub source: Source,
    /// Keywords for the constructor of a Gymnasium environment.
    #[serde(skip_serializing_if = "toml::Table::is_empty")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub kwargs: toml::Table,
    /// Copies of the environment that step together.
    pub n_envs: usize,
    /// The steps after which an episode is truncated, in place of the environment's own limit.
    pub max_episode_steps: Option<u64>,
    /// Standardise observations by their running mean and deviation, which the policy keeps.
    pub normalize_obs: bool,
    /// The bound on a normalised observation.
    pub clip_obs: f64,
    /// Divide rewards by the running deviation of their discounted sum. Logged returns stay raw.
    pub normalize_reward: bool,
    /// The bound on a normalised reward.
    pub clip_reward: f64,
}

/// Where an environment's code comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The native environment if there is one and no `kwargs` are given, else Gymnasium's.
    Auto,
    /// The native environment.
    Native,
    /// Gymnasium's environment.
    Gymnasium,
}

impl Default for EnvConfig {
    fn default() -> Self {
        Self {
            id: String::new(),
            source: Source::Auto,
            kwargs: toml::Table::new(),
            n_envs: 1,
            max_episode_steps: None,
            normalize_obs: false,
            clip_obs: 10.0,
            normalize_reward: false,
            clip_reward: 10.0,
        }
    }
}

impl EnvConfig {
    /// The native environment that these settings select, if they select one.
    pub fn native(&self) -> Option<Native> {
        Native::find(&self.id)
            .filter(|_| self.source != Source::Gymnasium && self.kwargs.is_empty())
    }

    /// These settings without the ones that only training uses.
    pub(crate) fn for_acting(&self) -> Self {
        let Self { n_envs, normalize_reward, clip_reward, .. } = Self::default();
        Self { n_envs, normalize_reward, clip_reward, ..self.clone() }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        check::that(
            !self.id.is_empty(),
            "env.id",
            "is missing; pass --env, or set id under [env]",
        )?;
        check::count("env.n_envs", self.n_envs as u64)?;
        check::optional_count("env.max_episode_steps", self.max_episode_steps)?;

        let default = Self::default();
        check::positive("env.clip_obs", self.clip_obs)?;
        check::positive("env.clip_reward", self.clip_reward)?;
        check::that(
            self.normalize_obs || self.clip_obs == default.clip_obs,
            "env.clip_obs",
            "has no effect unless env.normalize_obs is true",
        )?;
        check::that(
            self.normalize_reward || self.clip_reward == default.clip_reward,
            "env.clip_reward",
            "has no effect unless env.normalize_reward is true",
        )
    }
}
