//! The files that a run reads, which must be the same on a cluster's worker as here.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use rollick::env::is_library;
use rollick::{Error, Result, Settings};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// The checksum of each file, by its path.
#[derive(Default, Serialize, Deserialize)]
pub struct Inputs(BTreeMap<String, u64>);

impl Inputs {
    /// The files that `settings` name, but for those that only the workers have.
    pub fn of(settings: &Settings, known: &Checksums) -> Self {
        let text = |key| settings.get(key)?.as_str();
        let data = ["algo.dataset", "advice.teacher", "start_from"].map(text);
        let code = ["env.id", "eval.env.id"].map(|key| match text(key)? {
            library if is_library(library) => Some(library),
            id => Some(id.rsplit_once(':')?.0),
        });
        let paths = data.into_iter().chain(code).flatten();
        Self(paths.filter_map(|path| Some((path.to_owned(), known.of(path).ok()?))).collect())
    }

    pub fn confirm(&self) -> Result<()> {
        let other =
            self.0.iter().find(|&(path, &sent)| checksum(&file_at(path)).ok() != Some(sent));
        other.map_or(Ok(()), |(path, _)| {
            Err(Error::Input(format!(
                "the worker has no {path} with the contents of yours; copy it there, or name it by \
                 an absolute path on a shared disk"
            )))
        })
    }
}

/// Remembers checksums, because every job of a batch names the same files, which may be large.
#[derive(Default)]
pub struct Checksums(Mutex<BTreeMap<(PathBuf, SystemTime), u64>>);

impl Checksums {
    fn of(&self, path: &str) -> io::Result<u64> {
        let file = file_at(path);
        let mut known = self.0.lock().expect("hashing does not panic");
        match known.entry((file.clone(), file.metadata()?.modified()?)) {
            Entry::Occupied(entry) => Ok(*entry.get()),
            Entry::Vacant(entry) => Ok(*entry.insert(checksum(&file)?)),
        }
    }
}

/// A run folder stands for its policy.
fn file_at(path: &str) -> PathBuf {
    let path = Path::new(path);
    if path.is_dir() { path.join("policy.safetensors") } else { path.to_owned() }
}

fn checksum(file: &Path) -> io::Result<u64> {
    let mut hasher = Xxh3::new();
    io::copy(&mut BufReader::new(File::open(file)?), &mut hasher)?;
    Ok(hasher.digest())
}
