//! Results go to standard output or a file, and everything else to standard error.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use rollick::{Error, Result};

use crate::status::Status;

/// The process's standard output, once it is kept for results.
static RESULTS: OnceLock<File> = OnceLock::new();

/// Sends to standard error all that others write to standard output, as a simulator's C code does.
pub fn reserve_standard_output() {
    #[cfg(unix)]
    if let Ok(results) = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()
        && RESULTS.set(results.into()).is_ok()
    {
        _ = rustix::stdio::dup2_stdout(io::stderr());
    }
}

/// Prints a command's result. A reader that has left, as `head` does, is no failure.
pub fn print_result(text: impl Display) -> Result<Status> {
    let line = format!("{text}\n").into_bytes();
    let written = match RESULTS.get() {
        Some(mut results) => results.write_all(&line),
        None => io::stdout().write_all(&line),
    };
    match written {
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

/// Prints something that the user should know of a run or an evaluation.
pub fn notice(text: impl Display) {
    note(format_args!("note: {text}"));
}

/// Text as one word of a command that the user may paste into a shell.
pub fn shell_quote(text: impl Display) -> String {
    let text = text.to_string();
    shlex::try_quote(&text).map_or_else(|_| format!("{text:?}"), String::from)
}
