//! Replacing a file so that a crash or a full disk leaves either the old contents or the new.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

const UNFINISHED: &str = ".rollick-unfinished-";
/// On Windows, a reader or a virus scanner may hold a file for a moment.
const RETRIES: usize = if cfg!(windows) { 40 } else { 0 };
const PAUSE: Duration = Duration::from_millis(50);

/// Writes `bytes` beside `path`, syncs them to disk, and renames them into place. The folder is
/// made if need be, and a file that is replaced keeps its permissions.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    stream_atomically(path, |file| file.write_all(bytes))
}

/// Like [`write_atomically`], for contents that are too large to join in memory.
pub(crate) fn stream_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // `File::create_new` gives the usual permissions, where a temporary file would be private.
    let file = tempfile::Builder::new()
        .prefix(UNFINISHED)
        .make_in(folder, |path| File::create_new(path))?;
    if let Ok(earlier) = fs::metadata(path) {
        // Some file systems have no permissions to set.
        _ = file.as_file().set_permissions(earlier.permissions());
    }

    let mut writer = BufWriter::new(file.as_file());
    write(&mut writer)?;
    writer.into_inner()?.sync_all()?;

    let unfinished = file.into_temp_path();
    for () in std::iter::repeat_n((), RETRIES) {
        match fs::rename(&unfinished, path) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => thread::sleep(PAUSE),
            outcome => return outcome,
        }
    }
    fs::rename(&unfinished, path)
}

/// Removes what killed writers left in `folder`. Nobody may be writing there.
pub fn remove_unfinished(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
