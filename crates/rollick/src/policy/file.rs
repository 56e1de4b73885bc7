//! Policy files and checkpoints. A checkpoint is a policy file with the rest of the run added.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use rollick_graph::Cpu;
use rollick_state::{Archive, ArchiveError, State};
use serde::{Deserialize, Serialize};

use super::design::PolicyDesign;
use super::trained::Policy;
use crate::destination::replaceable;
use crate::experience::REPLAY;
use crate::machine::ensure_fits;
use crate::network::{Module, PolicySpec, variables};
use crate::{Error, Result};

/// A run folder's latest policy.
pub const POLICY: &str = "policy.safetensors";

/// Where a file has the running statistics of the environment's wrappers.
pub const WRAPPERS: &str = "wrappers";

/// A replay buffer's arrays of this size stay in their file until training takes them up.
const LARGE_ARRAY: usize = 1 << 14;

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
    /// Whether the run began in format 1, whose ways of reading a space it keeps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    began_in_format_1: bool,
    policy: PolicySpec,
}

impl Policy {
    /// Loads a policy file, a checkpoint, or a run folder's latest policy.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Saved::open(path.as_ref(), POLICY)?.policy()
    }

    /// Writes a file that works on its own. Equal policies give equal bytes. It replaces only
    /// another policy file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write(&Saved::destination(path.as_ref(), false)?)
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        variables::check_weights(
            &variables::weights(&self.design.blueprint),
            &self.executor,
            &mut Vec::new(),
        )?;
        Saved::write(path, &self.design.spec, None, &self.arrays())
    }

    /// All that a policy file holds, besides the spec.
    pub(crate) fn arrays(&self) -> State<'static> {
        let mut state = variables::save(&self.design.blueprint, &self.executor);
        state.put_child(WRAPPERS, self.wrapper_statistics.clone());
        self.design.modules.save(&mut state, false);
        state
    }
}

impl Saved {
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
            .and_then(|()| PolicyDesign::new(spec.clone(), &|place| Module::stored(&state, place)))
            .map_err(|error| self.fault(error))?;
        variables::check_shapes(&design.blueprint, &state).map_err(|error| self.fault(error))?;
        ensure_fits(Cpu::planned_bytes(&design.blueprint, 1), "the sizes of its network")
            .map_err(|error| self.fault(error))?;

        let mut policy = Policy::allocate(design);
        variables::restore(&policy.design.blueprint, &mut policy.executor, &state)
            .map_err(|error| self.fault(error))?;
        policy.wrapper_statistics = state.child(WRAPPERS).into_owned();
        Ok(policy)
    }

    /// Writes the same contents to another file, with or without any replay.
    #[doc(hidden)]
    pub fn copy_to(&self, path: &Path, with_replay: bool) -> Result<()> {
        let mut state = self.state();
        if !with_replay {
            state.remove_child(&format!("learner.{REPLAY}"));
        }
        self.description.write(&Self::destination(path, self.is_checkpoint())?, &state)
    }

    /// The file that `path` leads to, unless it holds something of another kind.
    pub(crate) fn destination(path: &Path, is_checkpoint: bool) -> Result<PathBuf> {
        let kind = if is_checkpoint { "a checkpoint" } else { "a policy file" };
        replaceable(path, kind, |path| {
            peek(path).is_some_and(|own| own.config.is_some() == is_checkpoint)
        })
    }

    pub(crate) fn write(
        path: &Path,
        policy: &PolicySpec,
        config: Option<String>,
        state: &State<'_>,
    ) -> Result<()> {
        let began_in_format_1 = policy.env.is_format_1;
        Description { config, began_in_format_1, policy: policy.clone() }.write(path, state)
    }

    pub(crate) fn spec(&self) -> &PolicySpec {
        &self.description.policy
    }

    pub(crate) fn state(&self) -> State<'_> {
        self.archive.state()
    }

    pub(crate) fn fault(&self, reason: impl Display) -> Error {
        Error::unreadable(&self.path, reason)
    }

    /// The config file in a checkpoint.
    pub(crate) fn config_text(&self) -> Option<&str> {
        self.description.config.as_deref()
    }

    /// The same, without reading the file's arrays.
    pub(crate) fn config_text_at(path: &Path) -> Option<String> {
        peek(path)?.config
    }

    /// Opens a file, or the one with this name in a folder.
    pub(crate) fn open(path: &Path, name_in_folder: &str) -> Result<Self> {
        let path = if path.is_dir() { path.join(name_in_folder) } else { path.to_owned() };
        let replay = format!("learner.{REPLAY}.");
        let is_left = |name: &str, bytes| name.starts_with(&replay) && bytes >= LARGE_ARRAY;
        let archive = Archive::read_leaving(&path, is_left).map_err(|error| match error {
            ArchiveError::Zip => Error::unreadable(
                &path,
                "it is a ZIP archive, as Stable-Baselines3's own format is, which holds pickled \
                 code; convert it with `rollick import`",
            ),
            _ => Error::unreadable(&path, error),
        })?;

        let mut description: Description = toml::from_str(archive.description())
            .map_err(|error: toml::de::Error| Error::unreadable(&path, error.message()))?;
        description.began_in_format_1 |= archive.format() == 1;
        description.policy.env.is_format_1 = description.began_in_format_1;
        description.policy.network.is_format_1 = description.began_in_format_1;
        Ok(Self { path, archive, description })
    }
}

impl Description {
    fn write(&self, path: &Path, state: &State<'_>) -> Result<()> {
        let text = toml::to_string(self).expect("a description has a TOML form");
        Archive::write(path, &text, state).map_err(Error::writing(path))
    }
}

/// What a file says of itself, if Rollick wrote it.
fn peek(path: &Path) -> Option<Description> {
    toml::from_str(&Archive::peek(path).ok()?).ok()
}

impl fmt::Debug for Saved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Saved").field("path", &self.path).finish_non_exhaustive()
    }
}
