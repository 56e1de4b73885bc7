//! Scoring a finished policy.

use std::path::Path;

use rollick_env::Frame;

use super::environments::Environments;
use super::evaluation::Evaluation;
use super::evaluator::{Evaluator, Watcher};
use crate::Result;
use crate::config::{Config, EvalEnvConfig};
use crate::policy::{Policy, Saved};
use crate::settings::{EnvConfig, Settings, check};

/// The settings that bear on scoring a finished policy.
const CHANGEABLE: &[&str] = &[
    "seed",
    "env.id",
    "env.source",
    "env.kwargs",
    "env.tasks",
    "env.max_episode_steps",
    "env.action_masks",
    "eval.episodes",
    "eval.deterministic",
    "eval.max_steps",
    "eval.task",
    "eval.env",
];

impl Policy {
    /// Plays episodes of the environment that it was trained on, with `changes` to that
    /// environment, the `[eval]` table or the seed. Equal arguments play the same episodes.
    pub fn evaluate(
        &mut self,
        changes: Settings,
        environments: &mut dyn Environments,
    ) -> Result<Evaluation> {
        self.play(changes, environments, Watcher::Nobody)
    }

    /// Like [`Policy::evaluate`], and hands `show` a picture of every moment of each episode.
    pub fn film(
        &mut self,
        changes: Settings,
        environments: &mut dyn Environments,
        mut show: impl FnMut(Frame) -> Result<()>,
    ) -> Result<Evaluation> {
        self.play(changes, environments, Watcher::OfPictures(&mut show))
    }

    /// Lays `changes` over the `[eval.env]` of the run folder or checkpoint at `path`, unless they
    /// choose the environment themselves. Naming an id again, to trust its module, is no choice.
    #[doc(hidden)]
    pub fn with_eval_env_of(&self, path: &Path, changes: Settings) -> Result<Settings> {
        let text = |key| changes.get(key).and_then(|value| value.as_str());
        let repeats_id =
            text("env.id").is_some_and(|id| EnvConfig::names_code(id) && self.env().is_called(id));
        let chooses = |key: &String| {
            ["env.id", "env.source", "env.kwargs", "env.tasks", "env.max_episode_steps"]
                .iter()
                .any(|own| key.starts_with(own) && !(key == "env.id" && repeats_id))
        };
        let Some(mut stored) =
            Saved::eval_env(path)?.filter(|_| !changes.keys().iter().any(chooses))
        else {
            return Ok(changes);
        };

        match (stored.id.as_deref(), text("eval.env.id")) {
            (None, Some(_)) => stored = EvalEnvConfig::default(),
            (Some(id), None) if text("eval.env").is_none() => check::that(
                !EnvConfig::names_code(id) || repeats_id && self.env().is_called(id),
                "eval.env.id",
                format_args!(
                    "is stored as {id:?}, which would import a module; if you trust that module, \
                     set the id again yourself"
                ),
            )?,
            _ => {}
        }
        check::that(
            !stored.is_given() || text("eval.env").is_some(),
            "eval.env.source",
            "says that the run was scored on an object in a program; name an environment with --env",
        )?;

        let mut settings = Settings::default();
        settings.set("eval.env", toml::Table::try_from(stored).expect("a table of settings"))?;
        settings.merge(changes);
        Ok(settings)
    }

    pub(crate) fn play(
        &mut self,
        changes: Settings,
        environments: &mut dyn Environments,
        watcher: Watcher<'_>,
    ) -> Result<Evaluation> {
        Evaluator::once(&changed(self.env().clone(), changes)?, self, environments, watcher)
    }
}

/// The settings for scoring a policy that was trained on `env`.
fn changed(env: EnvConfig, changes: Settings) -> Result<Config> {
    let (keys, is_format_1) = (changes.keys(), env.is_format_1);
    let stored = Config { env, ..Config::default() };
    let mut settings = Settings::from(&stored);
    match changes.get("env.id").and_then(|id| id.as_str()) {
        Some(id) => settings.name_env(id)?,
        None => stored.env.ensure_imports_nothing()?,
    }

    settings.remove("env.n_envs");
    settings.merge(changes);
    let mut config = settings.resolve()?;
    config.read_as_format_1(is_format_1);

    // `eval.env.source` can turn a stored label into an id.
    if !keys.iter().any(|key| key.ends_with("env.id")) {
        config.for_evaluation().env.ensure_imports_nothing()?;
    }
    for key in keys {
        let applies = CHANGEABLE.iter().any(|prefix| key.starts_with(prefix));
        check::that(
            applies,
            &key,
            format_args!("has no effect on an evaluation; these do: {}", CHANGEABLE.join(", ")),
        )?;
    }
    Ok(config)
}
