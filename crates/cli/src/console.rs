//! Results go to standard output or a file, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use rollick::{Error, Result};

use crate::Status;

/// Prints a command's result. A reader that has left, as `head` does, is no failure.
pub fn answer(text: impl Display) -> Result<Status> {
    match writeln!(io::stdout(), "{text}") {
        Err(source) if source.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Write { path: "standard output".into(), source })
        }
        _ => Ok(Status::Done),
    }
}

/// Replaces a file whole, or not at all. Its folder is made if need be.
pub fn write_file(path: &Path, contents: &[u8]) -> Result<()> {
    let written = rollick_state::write_atomically(path, contents);
    written.map_err(|source| Error::Write { path: path.to_owned(), source })
}

/// Prints a message. Unlike `eprintln!`, it does not end a run whose terminal has gone.
pub fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

/// Prints something that the user should know of a run or an evaluation.
pub fn notice(text: impl Display) {
    note(format_args!("note: {text}"));
}

/// Text as one word of a command that the user may paste into a shell.
pub fn word(text: impl Display) -> String {
    let text = text.to_string();
    shlex::try_quote(&text).map_or_else(|_| format!("{text:?}"), String::from)
}
