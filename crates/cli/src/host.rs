//! What the commands need from the program that they are part of.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use rollick::config::Dimension;
use rollick::{Environments, Error, NativeEnvironments, Result};

use crate::arguments::Import;

/// The `rollick` binary, or the Python package.
pub trait Host {
    /// Where environments come from.
    fn environments(&mut self) -> &mut dyn Environments;

    /// The program and arguments that start this host again.
    fn command(&self) -> Result<Vec<OsString>>;

    /// Connects to a cluster's scheduler.
    fn cluster(&self, address: &str) -> Result<Box<dyn Cluster>>;

    /// Makes the environments' training copies live on a cluster's workers.
    fn step_copies_on(&mut self, address: &str) -> Result<()>;

    /// The means to open a study, if the host has them.
    fn studies(&self) -> Result<OpenStudy>;

    /// Reads a file of Stable-Baselines3's or RL Zoo's, and returns what to print.
    fn import(&self, arguments: &Import) -> Result<String>;
}

/// Opens the study in a file, or starts one there with a space and a seed. It seeks high scores.
pub type OpenStudy = Box<dyn FnOnce(&Path, &[Dimension], u64) -> Result<Box<dyn Study>>>;

/// Other machines, which run `rollick job`.
pub trait Cluster: Sync {
    /// How many jobs its workers can run at once, as of now.
    fn width(&self) -> Result<usize>;

    /// Runs a job on a copy of `folder`, brings that back, and returns the end of what the job
    /// printed. Once `is_stopped`, a job that has begun saves and comes back, and any other is dropped.
    fn run(&self, spec: &str, folder: &Path, is_stopped: &dyn Fn() -> bool) -> Result<String>;
}

/// A search that keeps all that it is told on disk.
pub trait Study: Sync {
    /// Every trial so far.
    fn trials(&self) -> Result<Vec<Trial>>;

    /// A trial that was left open when the study last stopped, or else a new one.
    fn ask(&self) -> Result<Trial>;

    /// Notes a trial's score at a stage, and says whether it is not worth going on with.
    fn should_prune(&self, trial: u64, stage: u64, score: f64) -> Result<bool>;

    /// Closes a trial.
    fn tell(&self, trial: u64, end: TrialEnd) -> Result<()>;
}

/// One choice of settings.
#[derive(Clone, Debug)]
pub struct Trial {
    /// Its place in the study, from 0.
    pub number: u64,
    /// Each as `KEY=VALUE`.
    pub assignments: Vec<String>,
    /// How it ended, if it has.
    pub end: Option<TrialEnd>,
}

/// How a trial ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrialEnd {
    /// All of its runs finished, with this mean score.
    Scored(f64),
    /// It was ended early.
    Pruned,
    /// A run diverged, or its settings were refused.
    Failed,
}

/// The binary, which has the native environments alone.
pub struct Binary(pub NativeEnvironments);

impl Host for Binary {
    fn environments(&mut self) -> &mut dyn Environments {
        &mut self.0
    }

    fn command(&self) -> Result<Vec<OsString>> {
        std::env::current_exe().map(|program| vec![program.into()]).map_err(cannot_start)
    }

    fn cluster(&self, _: &str) -> Result<Box<dyn Cluster>> {
        Err(needs_python("--cluster", "cluster"))
    }

    fn step_copies_on(&mut self, address: &str) -> Result<()> {
        self.cluster(address).map(drop)
    }

    fn studies(&self) -> Result<OpenStudy> {
        Err(needs_python("tune", "tune"))
    }

    fn import(&self, _: &Import) -> Result<String> {
        Err(needs_python("import", "zoo"))
    }
}

pub fn cannot_start(error: io::Error) -> Error {
    Error::Training(format!("cannot start a process for a run: {error}"))
}

fn needs_python(feature: &str, extra: &str) -> Error {
    Error::Input(format!(
        "{feature} comes with the Python package's command; run: pip install \"rollick[{extra}]\""
    ))
}
