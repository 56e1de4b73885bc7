//! Policy files and checkpoints. A checkpoint is a policy file with the rest of the run added.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use rollick_state::{Archive, State};
use serde::{Deserialize, Serialize};

use super::folder::{CHECKPOINT, POLICY};
use super::{REPLAY, variables};
use crate::policy::{PolicyDesign, PolicySpec};
use crate::{Config, Error, Policy, Result, Settings};

/// A policy file or a checkpoint, read and verified.
pub struct Saved {
    path: PathBuf,
    archive: Archive,
    description: Description,
}

/// Stored as TOML, which unlike JSON has infinite bounds.
#[derive(Serialize, Deserialize)]
struct Description {
    /// In a checkpoint, the run's config file.
    config: Option<String>,
    policy: PolicySpec,
}

impl Saved {
    /// Opens a file, or a run folder's latest policy.
    pub(crate) fn policy_at(path: &Path) -> Result<Self> {
        Self::open(path, POLICY)
    }

    /// Opens a file, or a run folder's checkpoint.
    pub fn checkpoint_at(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref(), CHECKPOINT)
    }

    /// Opens a file, or a run folder's checkpoint if it has one and else its policy.
    #[doc(hidden)]
    pub fn fullest_at(path: &Path) -> Result<Self> {
        Self::open(path, if path.join(CHECKPOINT).exists() { CHECKPOINT } else { POLICY })
    }

    /// Whether the file can continue its run, rather than only act.
    #[doc(hidden)]
    pub fn is_checkpoint(&self) -> bool {
        self.description.config.is_some()
    }

    /// The policy.
    pub fn policy(&self) -> Result<Policy> {
        let (spec, state) = (&self.description.policy, self.state());
        // Tracing takes memory by the width of the spaces, and a dense file has a weight for each.
        let inputs = spec.spaces.observation.width().saturating_mul(spec.env.frame_stack);
        let inputs = if spec.network.is_dense() { inputs } else { 0 };
        if inputs.max(spec.spaces.action.width()) > self.archive.size() / 4 {
            return Err(self.fault("it is too small for the spaces that it describes"));
        }

        let checked = spec.env.validate().and(spec.network.validate()).and(spec.add_ons.validate());
        let design = checked
            .and_then(|()| PolicyDesign::new(spec.clone()))
            .map_err(|error| self.fault(error))?;
        variables::check(&design.blueprint, &state).map_err(|error| self.fault(error))?;

        let mut policy = Policy::allocate(design);
        variables::restore(&policy.design.blueprint, &mut policy.executor, &state)
            .map_err(|error| self.fault(error))?;
        Ok(policy)
    }

    /// A checkpoint's config.
    pub fn config(&self) -> Result<Config> {
        let text = self
            .description
            .config
            .as_ref()
            .ok_or_else(|| self.fault("it holds a policy, not a checkpoint"))?;
        Settings::from_toml(text, "its config")
            .and_then(|settings| settings.resolve())
            .map_err(|error| self.fault(error))
    }

    /// The environment steps that a checkpoint's run has taken.
    #[doc(hidden)]
    pub fn steps(&self) -> Result<u64> {
        self.config()?;
        self.state().get_one("collector.episodes.steps").map_err(|error| self.fault(error))
    }

    /// Writes the same contents to another file, with or without any replay.
    #[doc(hidden)]
    pub fn copy_to(&self, path: &Path, with_replay: bool) -> Result<()> {
        let mut state = self.state();
        if !with_replay {
            state.remove_child(&format!("learner.{REPLAY}"));
        }
        Archive::write(path, self.archive.description(), &state).map_err(Error::writing(path))
    }

    pub(crate) fn write(
        path: &Path,
        policy: &PolicySpec,
        config: Option<&Config>,
        state: &State<'_>,
    ) -> Result<()> {
        let description =
            Description { config: config.map(Config::to_toml), policy: policy.clone() };
        let description = toml::to_string(&description).expect("a description has a TOML form");
        Archive::write(path, &description, state).map_err(Error::writing(path))
    }

    pub(super) fn spec(&self) -> &PolicySpec {
        &self.description.policy
    }

    pub(super) fn state(&self) -> State<'_> {
        self.archive.state()
    }

    pub(super) fn fault(&self, reason: impl Display) -> Error {
        Error::unreadable(&self.path, reason)
    }

    fn open(path: &Path, name_in_folder: &str) -> Result<Self> {
        let path = if path.is_dir() { path.join(name_in_folder) } else { path.to_owned() };
        let archive = Archive::read(&path).map_err(|error| Error::unreadable(&path, error))?;
        let description = toml::from_str(archive.description())
            .map_err(|error: toml::de::Error| Error::unreadable(&path, error.message()))?;
        Ok(Self { path, archive, description })
    }
}

impl fmt::Debug for Saved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Saved").field("path", &self.path).finish_non_exhaustive()
    }
}
