//! The parts of a saved file that only a run has.

use std::path::Path;

use super::folder::{CHECKPOINT, CONFIG};
use crate::Result;
use crate::config::{Config, EvalEnvConfig};
use crate::policy::{POLICY, Saved};
use crate::settings::Settings;

/// Where a checkpoint has the program's own bytes, if any.
pub const NOTES: &str = "notes";

impl Saved {
    /// Opens a file, or a run folder's checkpoint.
    pub fn checkpoint_at(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref(), CHECKPOINT)
    }

    /// Opens a file, or a run folder's checkpoint if it has one and else its policy.
    #[doc(hidden)]
    pub fn fullest_at(path: &Path) -> Result<Self> {
        Self::open(path, if path.join(CHECKPOINT).exists() { CHECKPOINT } else { POLICY })
    }

    /// A checkpoint's config.
    pub fn config(&self) -> Result<Config> {
        let text =
            self.config_text().ok_or_else(|| self.fault("it holds a policy, not a checkpoint"))?;
        let config = Settings::from_toml(text, "its config").and_then(|own| own.resolve());
        let mut config = config.map_err(|error| self.fault(error))?;
        config.read_as_format_1(self.spec().env.is_format_1);

        // A stored config is settled, so one without this key dates from before it.
        if let Some(own) = config.bonus.drop_bottleneck.as_mut().filter(|own| own.nearest.is_none())
        {
            (own.comparisons, own.nearest) = (own.memory_size, Some(false));
        }
        Ok(config)
    }

    /// The `[eval.env]` table of a run folder or a checkpoint, if it has one.
    pub(crate) fn eval_env(path: &Path) -> Result<Option<EvalEnvConfig>> {
        let settings = match (path.join(CONFIG), Self::config_text_at(path)) {
            (file, _) if file.is_file() => Settings::from_file(file)?,
            (_, Some(text)) => Settings::from_toml(&text, &path.display().to_string())?,
            _ => return Ok(None),
        };
        Ok(settings.resolve()?.eval.and_then(|eval| eval.env))
    }

    /// What the program that wrote a checkpoint kept in it.
    #[doc(hidden)]
    pub fn notes(&self) -> Vec<u8> {
        self.state().get(NOTES).unwrap_or_default()
    }

    /// The environment steps that a checkpoint's run has taken.
    #[doc(hidden)]
    pub fn steps(&self) -> Result<u64> {
        self.config()?;
        self.state().get_one("collector.episodes.steps").map_err(|error| self.fault(error))
    }
}
