//! The files of a run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rollick_state::{remove_unfinished, write_atomically};

use super::json_log::JsonLog;
use super::lock::FolderLock;
use super::tensorboard::EventFile;
use crate::config::Config;
use crate::experience::Episode;
use crate::log::{Histogram, Metrics};
use crate::policy::POLICY;
use crate::{Error, Result};

pub const CONFIG: &str = "config.toml";
pub const CHECKPOINT: &str = "checkpoint.safetensors";
pub const BEST: &str = "best.safetensors";
pub const TIMINGS: &str = "timings.txt";
pub const TRACE: &str = "trace.json";
const METRICS: &str = "metrics.jsonl";
const EPISODES: &str = "episodes.jsonl";
const NUMBERED_POLICIES: &str = "policies";

const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

/// Locks a folder for a new run, creating it if need be.
pub fn lock_vacant(path: &Path) -> Result<FolderLock> {
    let files = [CONFIG, CHECKPOINT, POLICY, BEST, METRICS, EPISODES, TIMINGS, TRACE];
    let refuse_occupied = || match files.iter().find(|name| path.join(name).exists()) {
        Some(name) => Err(Error::Input(format!(
            "{0} already holds a run's {name}; continue it with `rollick resume {0}`, or choose another folder",
            path.display()
        ))),
        None => Ok(()),
    };

    // Once to leave an occupied folder untouched, and again in case another process raced us.
    refuse_occupied()?;
    fs::create_dir_all(path).map_err(Error::writing(path))?;
    let lock = FolderLock::new(path)?;
    refuse_occupied().map(|()| lock)
}

/// A locked folder with its logs open.
pub struct RunFolder {
    lock: FolderLock,
    metrics: JsonLog,
    episodes: Option<JsonLog>,
    events: Option<EventFile>,
    flushed: Instant,
}

impl RunFolder {
    /// Opens the logs to continue after `step`.
    pub fn open(lock: FolderLock, config: &Config, step: u64) -> Result<Self> {
        let policies = lock.file(NUMBERED_POLICIES)?;
        if policies.is_dir() {
            remove_unfinished(&policies).map_err(Error::writing(&policies))?;
        }

        let log = |name| JsonLog::open(lock.path.join(name), step);
        let folder = Self {
            metrics: log(METRICS)?,
            episodes: config.log.episodes.then(|| log(EPISODES)).transpose()?,
            events: config
                .log
                .tensorboard
                .then(|| EventFile::create(&lock.path, step))
                .transpose()?,
            flushed: Instant::now(),
            lock,
        };
        folder.write_config(config)?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.lock.path
    }

    /// Where to write one of the run's files.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        self.lock.file(name)
    }

    pub fn release(&mut self) -> Result<()> {
        let flushed = self.flush(JsonLog::flush);
        self.lock.release();
        flushed
    }

    pub fn relock(&mut self) -> Result<()> {
        self.lock.renew()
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

    /// Replaces the last row by one that has gained the number under `key`.
    pub fn amend(&mut self, metrics: &Metrics, key: &str) -> Result<()> {
        self.metrics.amend(metrics)?;
        let mut gained = Metrics::at(metrics.step);
        gained.set(key, metrics.get(key).unwrap_or(f64::NAN));
        self.events.as_mut().map_or(Ok(()), |events| events.append(&gained, Vec::new()))
    }

    pub fn log_episodes(&mut self, mut episodes: impl Iterator<Item = Episode>) -> Result<()> {
        self.episodes
            .as_mut()
            .map_or(Ok(()), |log| episodes.try_for_each(|episode| log.append(&episode)))
    }

    /// Keeps the logs fresh for whoever is watching, at little cost.
    pub fn flush_if_stale(&mut self) -> Result<()> {
        if self.flushed.elapsed() < FLUSH_INTERVAL { Ok(()) } else { self.flush(JsonLog::flush) }
    }

    pub fn sync(&mut self) -> Result<()> {
        self.flush(JsonLog::sync)
    }

    fn flush(&mut self, flush_log: fn(&mut JsonLog) -> Result<()>) -> Result<()> {
        self.flushed = Instant::now();
        flush_log(&mut self.metrics)?;
        self.episodes.as_mut().map_or(Ok(()), flush_log)?;
        self.events.as_mut().map_or(Ok(()), EventFile::flush)
    }
}
