//! Range checks whose errors name the setting.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::{Error, Result};

/// The largest integer that TOML holds.
pub const MAX_COUNT: u64 = i64::MAX as u64;

pub fn that(holds: bool, key: &str, problem: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::setting(key, problem)) }
}

/// Refuses the first key that was changed, although `reason` leaves it nothing to do.
pub fn unused(changes: &[(&str, bool)], reason: &str) -> Result<()> {
    changes.iter().try_for_each(|(key, is_changed)| {
        that(!is_changed, key, format_args!("has no effect {reason}"))
    })
}

/// [`unused`] for keys of one table.
pub fn unused_in(table: &str, changes: &[(&str, bool)], reason: &str) -> Result<()> {
    changes.iter().try_for_each(|&(key, is_changed)| {
        unused(&[(&format!("{table}.{key}"), is_changed)], reason)
    })
}

pub fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    let (low, high) = (range.start(), range.end());
    that(range.contains(&value), key, format_args!("must be from {low} to {high}, not {value}"))
}

pub fn count(key: &str, value: u64) -> Result<()> {
    that(value > 0, key, "must be at least 1")?;
    within(key, value, 1..=MAX_COUNT)
}

pub fn optional_count(key: &str, value: Option<u64>) -> Result<()> {
    value.map_or(Ok(()), |value| count(key, value))
}

/// Infinity passes: as a limit, it means none.
pub fn positive(key: &str, value: f64) -> Result<()> {
    that(value > 0.0, key, format_args!("must be above 0, not {value}"))
}

pub fn finite(key: &str, value: f64) -> Result<()> {
    that((value as f32).is_finite(), key, format_args!("must be a finite number, not {value:?}"))
}

pub fn non_negative(key: &str, value: f64) -> Result<()> {
    finite(key, value)?;
    that(value >= 0.0, key, format_args!("must not be negative, but is {value}"))
}

pub fn sde_period(use_sde: bool, period: i64) -> Result<()> {
    that(period > 0 || period == -1, "algo.sde_sample_freq", "must be at least 1, or -1")?;
    that(
        use_sde || period == -1,
        "algo.sde_sample_freq",
        "has no effect unless algo.use_sde is true",
    )
}

/// Names that a program gives its own methods become parts of keys.
pub fn plain_names<'a>(key: &str, mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    that(
        names.all(|name| !name.is_empty() && name.bytes().all(is_plain)),
        key,
        "takes names of small letters, digits and underscores",
    )
}
