//! Writing where the user says, without destroying what is there.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rollick_state::write_atomically;

use crate::{Error, Result};

/// How far into a file its mark is looked for.
const MARKED_BYTES: u64 = 1_024;

/// The file that `path` leads to, if it is new, empty, or `kind` of file by `is_of_kind`.
pub(crate) fn replaceable(
    path: &Path,
    kind: &str,
    is_of_kind: impl FnOnce(&Path) -> bool,
) -> Result<PathBuf> {
    match path.metadata() {
        Ok(found) if found.is_file() && (found.len() == 0 || is_of_kind(path)) => {
            path.canonicalize().map_err(Error::writing(path))
        }
        Ok(_) => Err(Error::Input(format!(
            "{} is not {kind} from Rollick, so it is left as it is; choose another name, or remove it",
            path.display()
        ))),
        // A link to a file that is yet to be written.
        Err(_) => {
            Ok(path.read_link().map_or(path.to_owned(), |target| path.with_file_name(target)))
        }
    }
}

/// Writes `kind` of file, all of which have the text `mark` near their start.
pub fn write(path: &Path, kind: &str, mark: &str, contents: &[u8]) -> Result<()> {
    let is_marked = |path: &Path| {
        let mut start = Vec::new();
        _ = File::open(path).and_then(|file| file.take(MARKED_BYTES).read_to_end(&mut start));
        String::from_utf8_lossy(&start).contains(mark)
    };
    write_atomically(&replaceable(path, kind, is_marked)?, contents).map_err(Error::writing(path))
}
