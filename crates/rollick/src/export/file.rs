//! Putting an export on disk.

use std::path::Path;

use rollick_state::write_atomically;

use crate::{Error, Result};

/// Replaces only a file with one of the format's extensions, so that a slip cannot destroy a run.
pub fn write(path: &Path, extensions: &[&str], bytes: &[u8]) -> Result<()> {
    let own = path.extension().unwrap_or_default();
    let is_of_the_format = extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension));
    if !is_of_the_format && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Err(Error::Input(format!(
            "{} is another kind of file, and is left as it is; export to a name that ends in .{}",
            path.display(),
            extensions[0]
        )));
    }
    write_atomically(path, bytes).map_err(Error::writing(path))
}
