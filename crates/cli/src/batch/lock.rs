//! The lock of a folder that the command itself writes to.

use std::fs::{File, OpenOptions, TryLockError};
use std::path::Path;

use rollick::{Error, Result};

/// Holds the folder until the file is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let path = folder.join(".lock");
    let file = OpenOptions::new().append(true).read(true).create(true).open(&path);
    let file = file.map_err(|source| Error::Write { path, source })?;
    // Some network file systems cannot lock at all, which is no reason to refuse them.
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::Input(format!(
            "{} is in use by a command that is still going; choose another --out",
            folder.display()
        ))),
        _ => Ok(file),
    }
}
