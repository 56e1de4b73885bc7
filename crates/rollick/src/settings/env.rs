//! The `[env]` table.

use rollick_env::{Native, NativeSetting, is_library};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::check;
use super::count::count;
use super::spelling::suggestion;
use crate::{Error, Result};

const MAX_TASKS: usize = 1_024;

/// The environment, and what is done to its observations and rewards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EnvConfig {
    /// A native environment's id, a Gymnasium one, `module:Name`, `file.py:Name` or a shared library.
    pub id: String,
    /// Whose version of the id to use.
    pub source: Source,
    /// Keywords for the environment's constructor.
    #[serde(skip_serializing_if = "toml::Table::is_empty")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub kwargs: toml::Table,
    /// A table of further keywords for each task. The tasks share the copies equally. By default,
    /// a native environment's own tasks if it has any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub tasks: Vec<toml::Table>,
    /// In the settings that an environment is made from, which of the tasks it is.
    #[serde(skip)]
    pub task: Option<usize>,
    /// Copies of the environment that step together; by default one for each task.
    pub n_envs: usize,
    /// The agents in each of those, once the environment has been asked.
    #[serde(skip)]
    pub(crate) agents: usize,
    /// Give each agent of a PettingZoo environment `{observation, state}`, of which only the critic
    /// reads `env.state()`. With PPO, that is MAPPO.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub global_state: bool,
    /// The steps after which an episode is truncated, in place of the environment's own limit.
    pub max_episode_steps: Option<u64>,
    /// Take only legal actions when the environment offers masks; false ignores its masks.
    pub action_masks: bool,
    /// The standard Atari preprocessing: no-op starts, a frame skip of 4, and grey 84×84 images.
    /// It is on for `ALE/…` ids, and then `frame_stack` defaults to 4 and `sign_rewards` to true.
    pub atari: bool,
    /// With `atari`, end a training episode at each lost life. The game goes on, and logged returns
    /// and evaluation are still of whole games.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub terminal_on_life_loss: bool,
    /// How many of the latest observations the network sees at once.
    pub frame_stack: usize,
    /// Standardise observations by their running mean and deviation, which the policy keeps. If it
    /// is left out, it is switched on for observations whose scale is far from 1.
    pub normalize_obs: bool,
    /// In place of `normalize_obs`, exactly the parts of an observation that are standardised, such
    /// as `["obs.arm"]`. Each of their numbers has statistics of its own, in images too.
    pub normalize_leaves: Option<Vec<String>>,
    /// Whether `normalize_obs` was left out, and the run has yet to choose.
    #[serde(skip)]
    pub(crate) chooses_scaling: bool,
    /// The bound on a normalised observation.
    pub clip_obs: f64,
    /// Hold rewards back while training, and pay their sum every so many steps and when an
    /// episode ends.
    pub reward_delay: Option<u64>,
    /// Train on the sign of each reward. Logged returns stay raw.
    pub sign_rewards: bool,
    /// Divide rewards by the running deviation of their discounted sum. Logged returns stay raw.
    pub normalize_reward: bool,
    /// The bound on a normalised reward.
    pub clip_reward: f64,
    /// Processes that share the copies of a Python environment; 0 steps them in this one. It never
    /// changes a result. By default, it is chosen by timing the environment.
    pub workers: Option<usize>,
    /// The seconds that a worker may take to answer before it counts as hung.
    pub worker_timeout: f64,
    /// The most steps of an open episode that resuming a Python environment may replay. 0 never
    /// replays, as real hardware needs.
    pub replay_limit: u64,
    /// Whether the run began in format 1, in which MiniGrid's missions were always dropped.
    #[serde(skip)]
    #[doc(hidden)]
    pub is_format_1: bool,
}

/// Where an environment's code comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The native environment if there is one, but Gymnasium's own version if there are `kwargs`.
    Auto,
    /// The native environment.
    Native,
    /// Gymnasium's environment.
    Gymnasium,
    /// An object that the program supplies. The id only labels it.
    Given,
}

impl Default for EnvConfig {
    fn default() -> Self {
        Self {
            id: String::new(),
            source: Source::Auto,
            kwargs: toml::Table::new(),
            tasks: Vec::new(),
            task: None,
            n_envs: 1,
            agents: 1,
            global_state: false,
            max_episode_steps: None,
            action_masks: true,
            atari: false,
            terminal_on_life_loss: false,
            normalize_obs: false,
            normalize_leaves: None,
            chooses_scaling: false,
            clip_obs: 10.0,
            reward_delay: None,
            sign_rewards: false,
            normalize_reward: false,
            clip_reward: 10.0,
            frame_stack: 1,
            workers: None,
            worker_timeout: 300.0,
            replay_limit: 100_000,
            is_format_1: false,
        }
    }
}

impl EnvConfig {
    /// The native environment that these settings select, if they select one.
    #[doc(hidden)]
    pub fn native(&self) -> Option<Native> {
        let has_keywords = self.tasks.iter().chain([&self.kwargs]).any(|table| !table.is_empty());
        Native::find(&self.id)
            .filter(|_| matches!(self.source, Source::Auto | Source::Native))
            .filter(|native| !(native.is_in_gymnasium && has_keywords))
    }

    /// What training steps side by side: each agent of each environment.
    pub fn copies(&self) -> usize {
        self.n_envs.saturating_mul(self.agents)
    }

    /// Whether these settings select a shared library.
    #[doc(hidden)]
    pub fn is_library(&self) -> bool {
        is_library(&self.id) && matches!(self.source, Source::Auto | Source::Native)
    }

    /// Whether making the environment with this id runs code that the id names.
    #[doc(hidden)]
    pub fn names_code(id: &str) -> bool {
        id.contains(':') || is_library(id)
    }

    /// Fills in the defaults that depend on the id. `is_set` says whether the user gave a key.
    pub(crate) fn imply_defaults(&mut self, is_set: impl Fn(&str) -> bool) {
        if let Some(native) = self.native() {
            native.id.clone_into(&mut self.id);
        }

        if !is_set("env.tasks") {
            self.tasks = self.native_tasks();
        }
        if !is_set("env.n_envs") {
            self.n_envs = self.tasks.len().max(1);
        }

        // The native environments are known to be well scaled.
        self.chooses_scaling = !is_set("env.normalize_obs")
            && self.normalize_leaves.is_none()
            && self.native().is_none();

        if !is_set("env.atari") {
            self.atari = self.is_ale() && self.source != Source::Given;
        }
        if self.atari && !is_set("env.frame_stack") {
            self.frame_stack = 4;
        }
        if self.atari && !is_set("env.sign_rewards") {
            self.sign_rewards = true;
        }
    }

    /// Whether the run may yet switch `normalize_obs` on.
    pub(crate) fn is_scaling_open(&self) -> bool {
        self.chooses_scaling && !self.normalize_obs
    }

    fn is_ale(&self) -> bool {
        self.id.rsplit(':').next().is_some_and(|name| name.starts_with("ALE/"))
    }

    /// These settings without the ones that only say where the code is and how the copies are run.
    pub(crate) fn without_execution_settings(&self) -> Self {
        let Self { workers, worker_timeout, replay_limit, chooses_scaling, .. } = Self::default();
        let id = without_folder(&self.id);
        Self {
            id,
            workers,
            worker_timeout,
            replay_limit,
            chooses_scaling,
            agents: 1,
            ..self.clone()
        }
    }

    /// Whether episodes that were left open here can go on under `other`. An object's id is only a
    /// label, so it may be any Python environment of that name, and a replay will tell.
    pub(crate) fn can_continue_as(&self, other: &Self) -> bool {
        let (ours, theirs) =
            (self.without_execution_settings(), other.without_execution_settings());
        let is_labelled = [self, other].iter().any(|env| env.source == Source::Given)
            && [self, other].iter().all(|env| env.native().is_none())
            && self.id.rsplit(':').next() == other.id.rsplit(':').next();
        ours == if is_labelled { theirs.named_as(&ours) } else { theirs }
    }

    /// Whether `id` is this one's, wherever its file is.
    pub(crate) fn is_called(&self, id: &str) -> bool {
        without_folder(id) == without_folder(&self.id)
    }

    /// These settings for the code that `other` names.
    pub(crate) fn named_as(&self, other: &Self) -> Self {
        let Self { id, source, kwargs, atari, .. } = other.clone();
        Self { id, source, kwargs, atari, ..self.clone() }
    }

    /// These settings without the ones that only training uses.
    pub(crate) fn for_acting(&self) -> Self {
        let Self { sign_rewards, normalize_reward, clip_reward, .. } = Self::default();
        let n_envs = self.tasks.len().max(1);
        let rest = Self {
            reward_delay: None,
            terminal_on_life_loss: false,
            ..self.without_execution_settings()
        };
        Self { n_envs, sign_rewards, normalize_reward, clip_reward, ..rest }
    }

    /// Refuses an id that was read from a saved file, if making it would import a module.
    pub(crate) fn ensure_imports_nothing(&self) -> Result<()> {
        let (id, imports) = (&self.id, Self::names_code(&self.id) && self.source != Source::Given);
        let problem = format!(
            "is stored as {id:?}, which would import a module; if you trust that module, name the id \
             yourself, with --env or env="
        );
        check::that(!imports, "env.id", problem)
    }

    /// Refuses the settings that an environment which the engine steps itself has no use for.
    pub(crate) fn ensure_no_python_settings(&self) -> Result<()> {
        let problem = "applies to Python environments only, and native and compiled ones use threads; \
                       for Gymnasium's version of a native one, set env.source = \"gymnasium\"";
        let default = Self::default();
        check::that(self.workers.unwrap_or(0) == 0, "env.workers", problem)?;
        check::that(self.worker_timeout == default.worker_timeout, "env.worker_timeout", problem)?;
        check::that(self.replay_limit == default.replay_limit, "env.replay_limit", problem)?;
        check::unused(
            &[("env.global_state", self.global_state)],
            "without a PettingZoo environment",
        )
    }

    pub(crate) fn validate(&self) -> Result<()> {
        check::that(
            !self.id.is_empty(),
            "env.id",
            "is missing; pass --env, or set id under [env]",
        )?;
        check::count("env.n_envs", self.n_envs as u64)?;
        self.validate_tasks()?;
        check::that(
            !self.tasks.is_empty() || self.native_tasks().is_empty(),
            "env.tasks",
            format_args!("cannot be empty for {}; for one task, set env.kwargs.task", self.id),
        )?;
        check::optional_count("env.max_episode_steps", self.max_episode_steps)?;
        check::optional_count("env.reward_delay", self.reward_delay)?;

        check::within("env.frame_stack", self.frame_stack, 1..=64)?;
        // A given environment's id is only a label.
        let may_be_atari =
            self.is_ale() || self.id.ends_with("NoFrameskip-v4") || self.source == Source::Given;
        check::that(
            !self.atari || may_be_atari,
            "env.atari",
            format_args!("applies to ALE/… and …NoFrameskip-v4 ids, not to {}", self.id),
        )?;

        let by_lives = [("env.terminal_on_life_loss", self.terminal_on_life_loss && !self.atari)];
        check::unused(&by_lives, "unless env.atari is true")?;

        let default = Self::default();
        check::that(
            self.workers.unwrap_or(0) <= self.n_envs.min(1_024),
            "env.workers",
            "must not exceed env.n_envs, or 1024",
        )?;
        check::within("env.worker_timeout", self.worker_timeout, 0.001..=1e6)?;
        check::within("env.replay_limit", self.replay_limit, 0..=check::MAX_COUNT)?;
        check::that(
            self.workers != Some(0) || self.worker_timeout == default.worker_timeout,
            "env.worker_timeout",
            "has no effect unless env.workers is above 0",
        )?;

        check::positive("env.clip_obs", self.clip_obs)?;
        check::positive("env.clip_reward", self.clip_reward)?;
        let problem = "takes the place of env.normalize_obs; remove one of them";
        let is_alone = !self.normalize_obs || self.normalize_leaves.is_none();
        check::that(is_alone, "env.normalize_leaves", problem)?;
        let lists_any = self.normalize_leaves.as_ref().is_some_and(|paths| !paths.is_empty());
        check::that(
            self.normalize_obs || lists_any || self.clip_obs == default.clip_obs,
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

/// Its tasks, and the keywords of a native environment.
impl EnvConfig {
    /// The settings of each task's share of the copies. Without tasks, that is these settings.
    pub(crate) fn by_task(&self) -> Vec<Self> {
        let count = self.tasks.len();
        let share = |(task, own): (usize, &Table)| Self {
            kwargs: self.kwargs.clone().into_iter().chain(own.clone()).collect(),
            tasks: Vec::new(),
            task: Some(task),
            n_envs: self.n_envs.div_ceil(count),
            workers: self.workers.map(|workers| workers / count),
            ..self.clone()
        };
        if count == 0 {
            vec![self.clone()]
        } else {
            self.tasks.iter().enumerate().map(share).collect()
        }
    }

    /// A value for each setting of a native environment, from the keywords.
    #[doc(hidden)]
    pub fn values_for(&self, native: &Native) -> Result<Vec<u32>> {
        let names: Vec<_> = native.settings.iter().map(|setting| setting.name).collect();
        if let Some(key) = self.kwargs.keys().find(|key| !names.contains(&key.as_str())) {
            let problem = match names[..] {
                [] => format!("are not taken by {}, which has no settings", native.id),
                _ => format!("has {key:?}, which {} lacks; {}", native.id, suggestion(key, &names)),
            };
            return Err(Error::setting("env.kwargs", problem));
        }

        let value = |&NativeSetting { name, default, bounds: [least, most] }: &NativeSetting| {
            let Some(given) = self.kwargs.get(name) else { return Ok(default) };
            let number = count(given).and_then(|number| u32::try_from(number).ok());
            number.filter(|number| (least..=most).contains(number)).ok_or_else(|| {
                let problem = format!("must be a whole number from {least} to {most}, not {given}");
                Error::setting(&format!("env.kwargs.{name}"), problem)
            })
        };
        native.settings.iter().map(value).collect()
    }

    /// The tasks of a native environment, unless the keywords pick one.
    pub(crate) fn native_tasks(&self) -> Vec<Table> {
        let settings = self.native().into_iter().flat_map(|native| native.settings);
        let open = settings
            .filter(|setting| setting.name == NativeSetting::TASK)
            .filter(|setting| !self.kwargs.contains_key(setting.name));
        let task =
            |number: u32| Table::from_iter([(NativeSetting::TASK.to_owned(), number.into())]);
        open.flat_map(|setting| setting.bounds[0]..=setting.bounds[1]).map(task).collect()
    }

    pub(crate) fn validate_tasks(&self) -> Result<()> {
        let count = self.tasks.len();
        check::that(count <= MAX_TASKS, "env.tasks", format_args!("holds at most {MAX_TASKS}"))?;
        let workers = self.workers.unwrap_or(0);
        for (key, value) in [("env.n_envs", self.n_envs), ("env.workers", workers)] {
            let problem = format!("must be a multiple of {count}: each task gets an equal share");
            check::that(value.is_multiple_of(count.max(1)), key, problem)?;
        }

        let mut keys = self.tasks.iter().flat_map(Table::keys);
        keys.try_for_each(|key| {
            let problem = format!("has {key:?}, which env.tasks sets too");
            check::that(!self.kwargs.contains_key(key), "env.kwargs", problem)
        })
    }
}

/// `module:Class` for `folder/module.py:Class`, a library's name, and any other id as it is.
pub(crate) fn without_folder(id: &str) -> String {
    let last_part = |path: &str| path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned();
    match id.rsplit_once(".py:") {
        Some((file, name)) => format!("{}:{name}", last_part(file)),
        None if is_library(id) => last_part(id),
        None => id.to_owned(),
    }
}
