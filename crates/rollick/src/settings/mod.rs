//! Reading settings from TOML, flags and keywords, with errors that name the file and the line.
//! Nothing here knows of any method.

pub mod check;
mod code;
mod count;
mod env;
mod from_value;
mod interval;
mod reader;
mod schedule;
mod spelling;
mod tree;
mod tuned;
mod word_or;

pub use code::Code;
pub use count::parse_count;
pub use env::{EnvConfig, Source};
pub use from_value::from_value;
pub use interval::Interval;
pub use reader::{Fault, Problem, Reader, TAG};
pub use schedule::{Schedule, Supplied};
pub use spelling::suggestion;
pub use tree::Settings;
pub use tuned::Tuned;
pub use word_or::{word_or, word_source_or};

pub(crate) use schedule::Clock;
