//! Whole numbers as people write them.

use toml::Value;

/// Beyond this a float no longer holds every whole number.
const EXACT_IN_A_FLOAT: f64 = (1u64 << 53) as f64;

/// Reads `100000`, `100_000`, `1e5`, `100k` or `1.5M`.
pub fn parse_count(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase().replace('_', "");

    // As an exponent, a suffix is rounded once, so 1.1k is exactly 1100.
    let as_exponent = |(suffix, power): (char, u8)| {
        Some(format!("{}e{power}", text.strip_suffix(suffix)?.trim()))
    };
    let scaled = [('k', 3), ('m', 6), ('g', 9)].into_iter().find_map(as_exponent);
    text.parse().ok().or_else(|| whole(scaled.as_ref().unwrap_or(&text).parse().ok()?))
}

pub fn count(value: &Value) -> Option<u64> {
    match value {
        Value::Integer(integer) => u64::try_from(*integer).ok(),
        Value::Float(float) => whole(*float),
        Value::String(text) => parse_count(text),
        _ => None,
    }
}

fn whole(number: f64) -> Option<u64> {
    (number.fract() == 0.0 && (0.0..=EXACT_IN_A_FLOAT).contains(&number)).then_some(number as u64)
}
