//! Compares runs: groups them by their settings, and sums each group up with intervals.
//!
//! ```
//! # let runs = "../rollick/tests/stored/format-1";
//! let report = rollick_report::Report::of(&[runs], None)?;
//! assert!(report.to_html().contains("CartPole-v1"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arms;
mod chart;
mod curve;
mod figures;
mod log;
mod page;
mod report;
mod run;
mod statistics;
mod tables;

pub use log::Log;
pub use report::Report;
pub use statistics::{Estimate, Statistic};
