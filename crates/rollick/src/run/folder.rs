//! The files of a run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rollick_state::{remove_unfinished, write_atomically};

use super::Histogram;
use super::claim::Claim;
use super::journal::Journal;
use super::tensorboard::EventFile;
use crate::experience::Episode;
use crate::{Config, Error, Metrics, Result};

pub const CONFIG: &str = "config.toml";
pub const CHECKPOINT: &str = "checkpoint.safetensors";
pub const POLICY: &str = "policy.safetensors";
pub const BEST: &str = "best.safetensors";
pub const TIMINGS: &str = "timings.txt";
pub const TRACE: &str = "trace.json";
const METRICS: &str = "metrics.jsonl";
const EPISODES: &str = "episodes.jsonl";
const NUMBERED_POLICIES: &str = "policies";

const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

/// Claims a folder for a new run, creating it if need be.
pub fn claim_vacant(path: &Path) -> Result<Claim> {
    let refuse_occupied = || match [
        CONFIG, CHECKPOINT, POLICY, BEST, METRICS, EPISODES, TIMINGS, TRACE,
    ]
    .iter()
    .find(|name| path.join(name).exists())
    {
        Some(name) => Err(Error::Input(format!(
            "{0} already holds a run's {name}; continue it with `rollick resume {0}`, or choose another folder",
            path.display()
        ))),
        None => Ok(()),
    };

    // Once to leave an occupied folder untouched, and again in case another process raced us.
    refuse_occupied()?;
    fs::create_dir_all(path).map_err(Error::writing(path))?;
    let claim = Claim::new(path)?;
    refuse_occupied().map(|()| claim)
}

/// A claimed folder with its logs open.
pub struct RunFolder {
    claim: Claim,
    metrics: Journal,
    episodes: Option<Journal>,
    events: Option<EventFile>,
    flushed: Instant,
}

impl RunFolder {
    /// Opens the logs to continue after `step`.
    pub fn open(claim: Claim, config: &Config, step: u64) -> Result<Self> {
        let policies = claim.file(NUMBERED_POLICIES)?;
        if policies.is_dir() {
            remove_unfinished(&policies).map_err(Error::writing(&policies))?;
        }

        let journal = |name| Journal::open(claim.path.join(name), step);
        let folder = Self {
            metrics: journal(METRICS)?,
            episodes: config.log.episodes.then(|| journal(EPISODES)).transpose()?,
            events: config
                .log
                .tensorboard
                .then(|| EventFile::create(&claim.path, step))
                .transpose()?,
            flushed: Instant::now(),
            claim,
        };
        folder.write_config(config)?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.claim.path
    }

    /// Where to write one of the run's files.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        self.claim.file(name)
    }

    pub fn release(&mut self) -> Result<()> {
        let flushed = self.flush(Journal::flush);
        self.claim.release();
        flushed
    }

    pub fn reclaim(&mut self) -> Result<()> {
        self.claim.renew()
    }

    pub fn write_config(&self, config: &Config) -> Result<()> {
        let path = self.file(CONFIG)?;
        write_atomically(&path, config.to_toml().as_bytes()).map_err(Error::writing(&path))
    }

    /// Where the policy at `step` is kept.
    pub fn numbered_policy(&self, step: u64) -> Result<PathBuf> {
        let folder = self.file(NUMBERED_POLICIES)?;
        fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
        Ok(folder.join(format!("step-{step:010}.safetensors")))
    }

    pub fn log(&mut self, metrics: &Metrics, histograms: Vec<Histogram>) -> Result<()> {
        self.metrics.append(metrics)?;
        self.events.as_mut().map_or(Ok(()), |events| events.append(metrics, histograms))
    }

    pub fn log_episodes(&mut self, mut episodes: impl Iterator<Item = Episode>) -> Result<()> {
        self.episodes
            .as_mut()
            .map_or(Ok(()), |journal| episodes.try_for_each(|episode| journal.append(&episode)))
    }

    /// Keeps the logs fresh for whoever is watching, at little cost.
    pub fn flush_if_stale(&mut self) -> Result<()> {
        if self.flushed.elapsed() < FLUSH_INTERVAL { Ok(()) } else { self.flush(Journal::flush) }
    }

    pub fn sync(&mut self) -> Result<()> {
        self.flush(Journal::sync)
    }

    fn flush(&mut self, flush_journal: fn(&mut Journal) -> Result<()>) -> Result<()> {
        self.flushed = Instant::now();
        flush_journal(&mut self.metrics)?;
        self.episodes.as_mut().map_or(Ok(()), flush_journal)?;
        self.events.as_mut().map_or(Ok(()), EventFile::flush)
    }
}
