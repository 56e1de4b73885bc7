//! Asking for a run that may have been asked for before.

use std::path::Path;

use super::agent::Agent;
use super::changes::{SHAPE_THE_LEARNING, SHAPE_THE_RESULT, ensure_unchanged};
use super::design::Design;
use super::environments::Environments;
use super::folder::CHECKPOINT;
use crate::config::Config;
use crate::policy::{Policy, Saved};
use crate::{Error, Result};

impl Agent {
    /// Starts the run in `folder`, or continues it if the folder holds this very run. If that has
    /// finished, the folder is left untouched.
    ///
    /// `config.threads` applies to this agent alone, and is not written down.
    #[doc(hidden)]
    pub fn start_or_continue(
        mut config: Config,
        folder: impl AsRef<Path>,
        environments: &mut dyn Environments,
    ) -> Result<Self> {
        let folder = folder.as_ref();
        if !folder.join(CHECKPOINT).exists() {
            let mut agent = Self::new(config, environments)?;
            agent.config.threads = None;
            return agent.record_to(folder).map(|()| agent);
        }

        let saved = Saved::checkpoint_at(folder)?;
        let stored = saved.config()?;
        config.keep_choices(&stored);
        let config = Design::new(config, environments)?.config;
        let keys = [SHAPE_THE_LEARNING, SHAPE_THE_RESULT].concat();
        ensure_unchanged(&stored, &config, &keys, "for the run that is in this folder")
            .map_err(|error| Error::Input(format!("{error}, or choose another folder")))?;

        let mut agent = Self::reopen(&saved, config, environments)?;
        agent.learner.load_files()?;
        agent.config.threads = None;
        // A kill may have come between the last checkpoint and its policy.
        let has_its_policy = Policy::load(folder)
            .is_ok_and(|kept| kept.parameters().eq(agent.policy().parameters()));
        if agent.finished().is_none() || !has_its_policy {
            agent.continue_in(folder)?;
        }
        Ok(agent)
    }
}
