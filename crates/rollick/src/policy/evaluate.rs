//! Scoring a finished policy.

use rollick_env::Frame;

use super::Policy;
use crate::config::{EnvConfig, Source, check};
use crate::run::{Evaluator, Watcher};
use crate::{Config, Environments, Evaluation, Result, Settings};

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
fn changed(mut env: EnvConfig, changes: Settings) -> Result<Config> {
    match changes.get("env.id").and_then(|id| id.as_str()) {
        None => env.ensure_imports_nothing()?,
        Some(id) if id == env.id && env.source != Source::Given => {}
        // The stored source and keywords are for the stored environment.
        Some(_) => (env.source, env.kwargs, env.tasks) = (Source::Auto, <_>::default(), Vec::new()),
    }

    let (keys, mut settings) =
        (changes.keys(), Settings::from(&Config { env, ..Config::default() }));
    settings.remove("env.n_envs");
    settings.merge(changes);
    let config = settings.resolve()?;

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
