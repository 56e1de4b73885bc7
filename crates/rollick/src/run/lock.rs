//! Keeps two processes from training in one folder.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use rollick_state::remove_unfinished;
use same_file::Handle;

use crate::{Error, Result};

/// A lock on a folder, which the system ends with the process.
pub struct FolderLock {
    /// Absolute, so that a change of directory does not move it.
    pub path: PathBuf,
    folder: Handle,
    file: File,
    /// Each holder adds a byte to the lock file, so its length tells whether another came since.
    number: u64,
    is_held: bool,
}

impl FolderLock {
    pub fn new(path: &Path) -> Result<Self> {
        let file = OpenOptions::new().append(true).read(true).create(true).open(path.join(".lock"));
        let mut lock = Self {
            path: path.canonicalize().map_err(Error::writing(path))?,
            folder: Handle::from_path(path).map_err(Error::writing(path))?,
            file: file.map_err(Error::writing(path))?,
            number: 0,
            is_held: true,
        };
        lock.take_lock()?;

        lock.file
            .write_all(b".")
            .and_then(|()| remove_unfinished(path))
            .map_err(Error::writing(path))?;
        lock.number = lock.latest_number()?;
        Ok(lock)
    }

    /// The path of a file in the folder, as long as that is the one that was locked.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        match Handle::from_path(&self.path) {
            Ok(now) if now == self.folder => Ok(self.path.join(name)),
            _ => Err(Error::Input(format!(
                "{} has been moved or deleted while its run was open; resume the run where it is now",
                self.path.display()
            ))),
        }
    }

    pub fn release(&mut self) {
        self.is_held = false;
        _ = self.file.unlock();
    }

    /// Takes the folder back after a release, unless someone else has had it meanwhile.
    pub fn renew(&mut self) -> Result<()> {
        if self.is_held {
            return Ok(());
        }

        self.take_lock()?;
        self.is_held = true;
        if self.latest_number()? != self.number {
            self.release();
            return Err(Error::Input(format!(
                "{} has been taken up by another run; load it again",
                self.path.display()
            )));
        }
        Ok(())
    }

    fn take_lock(&self) -> Result<()> {
        // Some network file systems cannot lock at all, which is no reason to refuse them.
        match self.file.try_lock() {
            Err(TryLockError::WouldBlock) => Err(Error::Input(format!(
                "{} is in use by a run that is still training",
                self.path.display()
            ))),
            _ => Ok(()),
        }
    }

    fn latest_number(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(Error::writing(&self.path))?.len())
    }
}
