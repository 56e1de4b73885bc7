//! What can go wrong.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use rollick_env::EnvError;

const DIVERGED: &str = "training diverged";
const OVERFLOW: &str = "the gradient is not finite";

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message that names its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is unknown, malformed, out of range or at odds with another.
    #[error("{message}")]
    #[non_exhaustive]
    Setting {
        /// The setting's dotted name.
        key: String,
        /// What is wrong with it.
        message: String,
    },
    /// A file or an argument cannot be used.
    #[error("{0}")]
    Input(String),
    /// A file could not be written.
    #[error("cannot write {}: {source}; check the folder's permissions and the free space", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// An environment raised an error of its own.
    #[error("{0}")]
    Environment(#[source] EnvError),
    /// Training cannot go on: it diverged, or an environment gave an impossible value.
    #[error("{0}")]
    Training(String),
}

impl Error {
    /// Whether the fault lies in what was asked for, rather than in what happened while running.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Setting { .. } | Self::Input(_))
    }

    /// An error that reads "`key` `problem`".
    pub fn setting(key: &str, problem: impl Display) -> Self {
        Self::Setting { key: key.to_owned(), message: format!("{key} {problem}") }
    }

    pub(crate) fn unreadable(path: &Path, reason: impl Display) -> Self {
        Self::Input(format!("cannot load {}: {reason}", path.display()))
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write { path: path.to_owned(), source }
    }

    pub(crate) fn is_divergence(&self) -> bool {
        matches!(self, Self::Training(message) if message.starts_with(DIVERGED))
    }

    pub(crate) fn gradient_overflowed() -> Self {
        Self::diverged(OVERFLOW)
    }

    pub(crate) fn is_overflow(&self) -> bool {
        matches!(self, Self::Training(message) if message.contains(OVERFLOW))
    }

    /// For what a user's own code has computed.
    pub(crate) fn not_finite(what: impl Display) -> Self {
        Self::Training(format!(
            "{DIVERGED}: {what} is not finite; look in it for a logarithm, a root or a quotient \
             at 0, or lower the learning rate"
        ))
    }

    pub(crate) fn diverged(symptom: impl Display) -> Self {
        Self::Training(format!(
            "{DIVERGED}: {symptom}; lower algo.learning_rate, or set env.normalize_obs \
             and env.normalize_reward"
        ))
    }
}
