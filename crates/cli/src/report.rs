//! `rollick report`

use std::path::Path;

use rollick::{Error, Result, destination};
use rollick_report::Report;

use crate::status::Status;
use crate::{arguments, console};

pub fn report(arguments: arguments::Report) -> Result<Status> {
    let formats = arguments.out.iter().map(|path| format_of(path)).collect::<Result<Vec<_>>>()?;
    let report = Report::of(&arguments.runs, arguments.metric.as_deref())?;

    for (path, Format { mark, write }) in arguments.out.iter().zip(formats) {
        destination::write(path, "a report", mark, write(&report).as_bytes())?;
    }
    for caution in report.cautions() {
        console::notice(caution.replace(char::is_control, " "));
    }
    if arguments.json {
        return console::print_result(report.to_json());
    }
    console::print_result(report)
}

struct Format {
    /// What every report in this format has near its start.
    mark: &'static str,
    write: fn(&Report) -> String,
}

fn format_of(path: &Path) -> Result<Format> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html" | "htm") => {
            Ok(Format { mark: "<title>Rollick report<", write: Report::to_html })
        }
        Some("csv") => Ok(Format { mark: "env,rank,arm,metric,", write: Report::to_csv }),
        Some("svg") => Ok(Format {
            mark: r##"opacity="1" fill="#FFFFFF" stroke="none"/>"##,
            write: Report::to_svg,
        }),
        _ => Err(Error::Input(format!("{} must end in .html, .csv or .svg", path.display()))),
    }
}
