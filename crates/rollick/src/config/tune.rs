//! The space of settings that `rollick tune` searches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::settings::{check, parse_count};
use crate::{Error, Result};

const RANGE_KEYS: [&str; 3] = ["low", "high", "log"];

/// What a search tries, and how it scores each trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TuneConfig {
    /// Runs in a trial, from the config's `seed` up. Its score is their mean evaluation return.
    pub n_seeds: u64,
    /// Further seeds on which the best trial is scored afresh.
    pub n_final_seeds: u64,
    /// End a trial that is below the median, halfway through its first run or between two runs.
    pub prune: bool,
    /// For each setting, a list of choices or `{ low = …, high = …, log = true }`. By default, the
    /// algorithm's own space.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub space: Table,
}

/// A setting that is searched.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Dimension {
    /// Its dotted key.
    pub key: String,
    /// What it may be set to.
    #[serde(flatten)]
    pub candidates: Candidates,
}

/// The values that a search may try.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Candidates {
    /// Each as TOML.
    Listed { choices: Vec<String> },
    /// Any number within the bounds: evenly, or evenly in its logarithm.
    Between { low: f64, high: f64, log: bool, whole: bool },
}

impl Default for TuneConfig {
    fn default() -> Self {
        Self { n_seeds: 3, n_final_seeds: 5, prune: true, space: Table::new() }
    }
}

impl TuneConfig {
    pub(crate) fn validate(&self) -> Result<()> {
        check::within("tune.n_seeds", self.n_seeds, 1..=1_000)?;
        check::within("tune.n_final_seeds", self.n_final_seeds, 1..=1_000)?;
        read_space("", &self.space).map(drop)
    }
}

/// Keys may be dotted in quotes, or nested.
pub(super) fn read_space(prefix: &str, table: &Table) -> Result<Vec<Dimension>> {
    let mut dimensions: Vec<Dimension> = Vec::new();
    for (name, value) in table {
        let key = format!("{prefix}{name}");
        let is_searchable =
            !["seed", "threads", "device", "tune"].contains(&key.split('.').next().unwrap_or(""));
        if !is_searchable {
            return Err(space_error(&key, "cannot be searched"));
        }

        let candidates = match value {
            Value::Array(items) if !items.is_empty() => {
                Candidates::Listed { choices: items.iter().map(Value::to_string).collect() }
            }
            Value::Table(range) if range.contains_key("low") || range.contains_key("high") => {
                read_range(&key, range)?
            }
            Value::Table(inner) if !inner.is_empty() => {
                dimensions.extend(read_space(&format!("{key}."), inner)?);
                continue;
            }
            _ => {
                return Err(space_error(
                    &key,
                    "must be a list of choices, or { low = …, high = … }",
                ));
            }
        };
        dimensions.push(Dimension { key, candidates });
    }

    let is_repeat = |(index, own): &(usize, &Dimension)| {
        dimensions[..*index].iter().any(|earlier| earlier.key == own.key)
    };
    match dimensions.iter().enumerate().find(is_repeat) {
        Some((_, repeat)) => Err(space_error(&repeat.key, "is given twice")),
        None => Ok(dimensions),
    }
}

fn read_range(key: &str, range: &Table) -> Result<Candidates> {
    let bound = |name| match range.get(name)? {
        Value::Integer(integer) => Some(*integer as f64),
        Value::String(text) => parse_count(text).map(|count| count as f64).or(text.parse().ok()),
        other => other.as_float(),
    };
    let log = range.get("log").map_or(Some(false), Value::as_bool);
    let has_only_its_keys = range.keys().all(|name| RANGE_KEYS.contains(&name.as_str()));

    match (bound("low"), bound("high"), log) {
        (Some(low), Some(high), Some(log)) if has_only_its_keys => {
            if !(low < high && (high - low).is_finite()) {
                Err(space_error(key, "needs finite bounds, with low below high"))
            } else if log && low <= 0.0 {
                Err(space_error(key, "needs low above 0 for log = true"))
            } else {
                let whole = range["low"].is_integer() && range["high"].is_integer();
                Ok(Candidates::Between { low, high, log, whole })
            }
        }
        _ => Err(space_error(key, "takes the numbers low and high, and perhaps log = true")),
    }
}

pub(super) fn space_error(key: &str, problem: impl std::fmt::Display) -> Error {
    Error::setting(&format!("tune.space.{key}"), problem)
}
