//! Finding run folders, and reading what they hold.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rayon::prelude::*;
use rollick::config::parse_count;
use rollick::{Error, Result, Settings};
use toml::Value;
use walkdir::WalkDir;

use crate::log::{self, Log};

const MAX_RUNS: usize = 10_000;
const MAX_DEPTH: usize = 6;

/// The keys, or their starts, in which runs may differ and still be repeats of one another.
const INCIDENTAL: &[&str] = &[
    "seed",
    "threads",
    "device",
    "env.workers",
    "env.worker_timeout",
    "log.",
    "checkpoint.",
    "tune.",
];

pub struct Run {
    /// Its folder, as the user reaches it.
    pub name: String,
    pub seed: Option<String>,
    /// The text of each setting that bears on the result.
    pub settings: IndexMap<String, String>,
    pub log: Log,
}

impl Run {
    /// The runs in or below these folders, each once.
    pub fn find(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>> {
        let (mut folders, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            let found = folders_below(path.as_ref())?.into_iter();
            folders
                .extend(found.filter(|own| seen.insert(own.canonicalize().unwrap_or(own.clone()))));
        }
        if folders.len() > MAX_RUNS {
            return Err(Error::Input(format!("a report takes at most {MAX_RUNS} runs")));
        }

        let mut studies = HashMap::new();
        let fresh_from = |folder: &PathBuf| {
            let file = folder.join("../../tune.toml").canonicalize().ok()?;
            *studies.entry(file).or_insert_with_key(|file| first_fresh_seed(file))
        };
        let fresh_from: Vec<_> = folders.iter().map(fresh_from).collect();
        folders.par_iter().zip(fresh_from).map(|(folder, seed)| Self::read(folder, seed)).collect()
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// The last value that was logged.
    pub fn last(&self, metric: &str) -> Option<f64> {
        self.log.series(metric).next_back().map(|(_, value)| value)
    }

    pub fn steps(&self) -> u64 {
        self.log.steps.last().copied().unwrap_or(0)
    }

    /// Whether it has fewer steps than were planned, and no `[stop]` setting that could be why.
    pub fn is_unfinished(&self) -> bool {
        let planned = self.setting("steps").and_then(parse_count);
        planned > Some(self.steps()) && !self.settings.keys().any(|key| key.starts_with("stop."))
    }

    fn read(folder: &Path, fresh_from: Option<u64>) -> Result<Self> {
        let file = folder.join("config.toml");
        let all = if file.exists() { Settings::from_file(&file)? } else { Settings::default() };
        let is_incidental = |key: &str| {
            INCIDENTAL
                .iter()
                .any(|&own| own == key || own.ends_with('.') && format!("{key}.").starts_with(own))
        };
        let as_text = |(key, value): (String, &Value)| {
            (key, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };

        let mut settings: IndexMap<_, _> = all.entries().into_iter().map(as_text).collect();
        let seed = settings.get("seed").cloned();
        settings.retain(|key, _| !is_incidental(key));
        if fresh_from.is_some() && seed.as_deref().and_then(parse_count) >= fresh_from {
            settings.insert("seeds".into(), "fresh".into());
        }
        Ok(Self { name: folder.display().to_string(), seed, settings, log: Log::read(folder)? })
    }
}

/// The first of the seeds on which a study scored its best trial afresh. The runs that it was
/// picked by are flattered by that, so the two are no repeats of one another.
fn first_fresh_seed(study: &Path) -> Option<u64> {
    let config = Settings::from_file(study).and_then(|own| own.resolve()).ok()?;
    Some(config.seed + config.tune.unwrap_or_default().n_seeds)
}

fn folders_below(path: &Path) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    // Shorter names first, so that seed-2 comes before seed-10.
    let walk = WalkDir::new(path).max_depth(MAX_DEPTH).follow_links(true);
    let walk = walk.sort_by_key(|entry| (entry.file_name().len(), entry.file_name().to_owned()));
    for entry in
        walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()))
    {
        let entry = match entry {
            Ok(entry) => entry,
            // A link that dangles or loops leads to no further run.
            Err(error) if error.depth() > 0 && error.path().is_some_and(Path::is_symlink) => {
                continue;
            }
            Err(error) => return Err(Error::Input(format!("cannot search for runs: {error}"))),
        };
        if entry.path().join(log::FILE).is_file() {
            folders.push(entry.into_path());
        }
    }

    if folders.is_empty() {
        let (path, file) = (path.display(), log::FILE);
        return Err(Error::Input(format!(
            "{path} holds no run; give a folder with a {file} in or below it"
        )));
    }
    Ok(folders)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
