//! The variants of an environment: its keywords, its tasks, and its form for evaluation.

use rollick_env::{Native, NativeSetting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::check;
use super::count::count;
use super::env::{EnvConfig, Source};
use super::spelling::suggestion;
use crate::{Error, Result};

const MAX_TASKS: usize = 1_024;

/// How the environment differs when a run is scored, such as by its levels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EvalEnvConfig {
    /// An environment with the same spaces. Even under training's id, it takes none of training's
    /// keywords or time limit.
    pub id: Option<String>,
    /// Whose version of the id to use. Python's `eval_env` records an object as `"given"`.
    pub source: Option<Source>,
    /// Keywords, laid over training's.
    #[serde(skip_serializing_if = "Table::is_empty")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub kwargs: Table,
    /// Another time limit.
    pub max_episode_steps: Option<u64>,
}

impl EvalEnvConfig {
    /// Whether it stands for an object, which the program must supply.
    pub(crate) fn is_given(&self) -> bool {
        self.source == Some(Source::Given) && self.id.is_none()
    }

    pub(crate) fn apply(&self, training: &EnvConfig) -> EnvConfig {
        let Some(id) = &self.id else {
            return EnvConfig {
                source: self.source.unwrap_or(training.source),
                kwargs: training.kwargs.clone().into_iter().chain(self.kwargs.clone()).collect(),
                max_episode_steps: self.max_episode_steps.or(training.max_episode_steps),
                ..training.clone()
            };
        };

        let mut env = EnvConfig {
            id: id.clone(),
            source: self.source.filter(|&own| own != Source::Given).unwrap_or(Source::Auto),
            kwargs: self.kwargs.clone(),
            max_episode_steps: self.max_episode_steps,
            tasks: Vec::new(),
            ..training.clone()
        };
        env.tasks = env.native_tasks();
        if env.tasks.is_empty() {
            // A multi-task policy still needs to be told each task in turn.
            env.tasks = vec![Table::new(); training.tasks.len()];
        }
        env
    }
}

impl EnvConfig {
    /// The settings of each task's share of the copies. Without tasks, that is these settings.
    pub(crate) fn by_task(&self) -> Vec<Self> {
        let count = self.tasks.len();
        let share = |(task, own): (usize, &Table)| Self {
            kwargs: self.kwargs.clone().into_iter().chain(own.clone()).collect(),
            tasks: Vec::new(),
            task: Some(task),
            n_envs: self.n_envs.div_ceil(count),
            workers: self.workers / count,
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
    pub(super) fn native_tasks(&self) -> Vec<Table> {
        let settings = self.native().into_iter().flat_map(|native| native.settings);
        let open = settings
            .filter(|setting| setting.name == NativeSetting::TASK)
            .filter(|setting| !self.kwargs.contains_key(setting.name));
        let task =
            |number: u32| Table::from_iter([(NativeSetting::TASK.to_owned(), number.into())]);
        open.flat_map(|setting| setting.bounds[0]..=setting.bounds[1]).map(task).collect()
    }

    pub(super) fn validate_tasks(&self) -> Result<()> {
        let count = self.tasks.len();
        check::that(count <= MAX_TASKS, "env.tasks", format_args!("holds at most {MAX_TASKS}"))?;
        for (key, value) in [("env.n_envs", self.n_envs), ("env.workers", self.workers)] {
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
