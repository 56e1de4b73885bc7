//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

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

/// Prints a message. Unlike `eprintln!`, it does not end a run whose terminal has gone.
pub fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}
