//! Numbers as people read them.

use crate::Estimate;

/// Four significant digits, or a dash for nothing.
pub fn figure(value: impl Into<Option<f64>>) -> String {
    let Some(value) = value.into() else { return "–".into() };
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e7 => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    }
}

pub fn interval(estimate: Option<Estimate>) -> String {
    match estimate.and_then(|estimate| estimate.interval) {
        Some([low, high]) => format!("{} to {}", figure(low), figure(high)),
        None => figure(None),
    }
}

pub fn chance(probability: Option<f64>) -> String {
    probability.map_or_else(|| figure(None), |probability| format!("{probability:.2}"))
}

/// A round number on an axis, such as `2.5M` or `0.004`.
pub fn tick(value: f64) -> String {
    // Through `f32`, which drops the noise that adding up steps leaves.
    match value.abs() {
        0.0 => "0".into(),
        ..1e-4 | 1e12.. => format!("{:e}", value as f32),
        1e6.. => format!("{}M", (value / 1e6) as f32),
        1e4.. => format!("{}k", (value / 1e3) as f32),
        _ => (value as f32).to_string(),
    }
}

/// Text that cannot move a terminal's cursor, or break an XML file.
pub fn printable(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
        " ",
    )
}
