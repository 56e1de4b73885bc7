//! `rollick report`

use std::path::Path;

use rollick::{Error, Result};
use rollick_report::Report;

use crate::{Status, arguments, console};

pub fn report(arguments: arguments::Report) -> Result<Status> {
    let formats = arguments.out.iter().map(|path| format_of(path)).collect::<Result<Vec<_>>>()?;
    let report = Report::of(&arguments.runs, arguments.metric.as_deref())?;

    for (path, format) in arguments.out.iter().zip(formats) {
        console::write_file(path, format(&report).as_bytes())?;
    }
    for caution in report.cautions() {
        console::note(format_args!("note: {}", caution.replace(char::is_control, " ")));
    }
    console::answer(report)
}

fn format_of(path: &Path) -> Result<fn(&Report) -> String> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html" | "htm") => Ok(Report::to_html),
        Some("csv") => Ok(Report::to_csv),
        Some("svg") => Ok(Report::to_svg),
        _ => Err(Error::Input(format!("{} must end in .html, .csv or .svg", path.display()))),
    }
}
