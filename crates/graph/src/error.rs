//! What goes wrong with a graph that a user supplies.

use std::error::Error;
use std::fmt;
use std::panic::Location;

/// Why a function could not be traced, read or called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GraphError {
    /// What is wrong.
    pub message: String,
    /// The code at fault. An error in a stored function has none.
    pub location: Option<&'static Location<'static>>,
}

impl GraphError {
    /// An error at the caller's line.
    #[track_caller]
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: Some(Location::caller()) }
    }
}

impl fmt::Display for GraphError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location {
            write!(f, "{}:{}: ", location.file(), location.line())?;
        }
        f.write_str(&self.message)
    }
}

impl Error for GraphError {}
