//! From a command's arguments to the settings of a run or an evaluation.

use std::collections::BTreeSet;
use std::sync::Mutex;

use rollick::config::Algo;
use rollick::{Policy, Recipe, Result, Settings};

use crate::arguments::{Changes, Episodes, Task};
use crate::console;

impl Task {
    /// The config file, or else the recipe, with the flags and then `assignments` laid over it.
    pub fn settings(&self, changes: &Changes, assignments: &[String]) -> Result<Settings> {
        let mut flags = self.flags(changes)?;
        assignments.iter().try_for_each(|assignment| flags.assign(assignment))?;

        let mut settings = match &self.config {
            Some(file) => Settings::from_file(file)?,
            None => recipe_for(&flags)?,
        };
        settings.merge(flags);
        Ok(settings)
    }

    pub fn flags(&self, changes: &Changes) -> Result<Settings> {
        let mut flags = Settings::default();
        flags.set_some("env.id", self.env.clone())?;
        flags.set_some("algo.name", self.algo.clone())?;
        flags.set_some("seed", self.seed)?;
        flags.merge(changes.settings()?);
        Ok(flags)
    }
}

impl Changes {
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::default();
        settings.set_some("steps", self.steps)?;
        settings.set_some("threads", self.threads)?;
        settings.set_some("device", self.device.clone())?;
        self.set.iter().try_for_each(|assignment| settings.assign(assignment))?;
        Ok(settings)
    }
}

impl Episodes {
    /// What the flags change about the stored environment and the episodes.
    pub fn changes(&self, policy: &Policy) -> Result<Settings> {
        let mut changes = Settings::default();
        changes.set_some("env.id", self.env.clone())?;
        changes.set_some("eval.episodes", self.episodes)?;
        changes.set_some("eval.deterministic", self.stochastic.then_some(false))?;
        changes.set_some("eval.task", self.task)?;
        changes.set_some("seed", self.seed)?;
        self.set.iter().try_for_each(|assignment| changes.assign(assignment))?;
        policy.with_eval_env_of(&self.policy, changes)
    }
}

/// Empty settings, if there is no recipe.
fn recipe_for(flags: &Settings) -> Result<Settings> {
    static ANNOUNCED: Mutex<BTreeSet<[&str; 2]>> = Mutex::new(BTreeSet::new());

    let text = |key| flags.get(key).and_then(|value| value.as_str());
    let algo = text("algo.name").unwrap_or(Algo::default().name());
    let Some(recipe @ Recipe { algo, env, .. }) =
        Recipe::find(algo, text("env.id").unwrap_or_default())
    else {
        return Ok(Settings::default());
    };
    if ANNOUNCED.lock().is_ok_and(|mut announced| announced.insert([algo, env])) {
        console::note(format_args!("Using the bundled {algo} recipe for {env}."));
    }

    match flags.get("start_from") {
        Some(_) => recipe.settings_for_a_saved_policy(),
        None => recipe.settings(),
    }
}
