//! The space of settings that `rollick tune` searches.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::check;
use super::count::parse_count;
use super::settings::Settings;
use crate::{Error, Result};

/// For each algorithm, the space that is searched unless another is given.
const DEFAULT_SPACES: &str = include_str!("spaces.toml");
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
    /// End a trial that is below the median, halfway through its first run or after any run.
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

    /// What to search around `base`, which is nothing that is `fixed`. Of a default space, what
    /// `base` leaves no use for is dropped.
    #[doc(hidden)]
    pub fn dimensions(&self, base: &Settings, fixed: &Settings) -> Result<Vec<Dimension>> {
        let spaces: Table = DEFAULT_SPACES.parse().expect("the default spaces are TOML");
        let open = |space| {
            let dimensions = read_space("", space)?.into_iter();
            Result::<_>::Ok(dimensions.filter(|own| fixed.get(&own.key).is_none()))
        };
        if !self.space.is_empty() {
            return open(&self.space)?.map(|own| own.fitted(base)).collect();
        }

        let space = spaces[base.resolve()?.algo.name()].as_table().expect("a space for each");
        Ok(open(space)?.flat_map(|own| own.fitted(base)).collect())
    }
}

impl Dimension {
    /// Checks that the setting takes each choice or bound, and finds out whether it is a count.
    fn fitted(mut self, base: &Settings) -> Result<Self> {
        let key = &self.key;
        let with = |value: &dyn ToString| {
            let (mut settings, value) = (base.clone(), value.to_string());
            let config =
                settings.assign(&format!("{key}={value}")).and_then(|()| settings.resolve());
            config.map_err(|error| fault(key, format_args!("cannot be {value}: {error}")))
        };

        match &mut self.candidates {
            Candidates::Listed { choices } => {
                choices.iter().try_for_each(|choice| with(choice).map(drop))?;
            }
            Candidates::Between { low, high, whole, .. } => {
                // A keyword of the environment keeps the type that it is written in.
                let [low, high] = [*low, *high]
                    .map(|bound| if *whole { Value::from(bound as i64) } else { bound.into() });
                let is_count =
                    |config| Settings::from(&config).get(key).is_some_and(Value::is_integer);
                *whole = is_count(with(&low)?) & is_count(with(&high)?);
            }
        }
        Ok(self)
    }
}

/// Keys may be dotted in quotes, or nested.
fn read_space(prefix: &str, table: &Table) -> Result<Vec<Dimension>> {
    let mut dimensions: Vec<Dimension> = Vec::new();
    for (name, value) in table {
        let key = format!("{prefix}{name}");
        let is_searchable =
            !["seed", "threads", "device", "tune"].contains(&key.split('.').next().unwrap_or(""));
        if !is_searchable {
            return Err(fault(&key, "cannot be searched"));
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
            _ => return Err(fault(&key, "must be a list of choices, or { low = …, high = … }")),
        };
        dimensions.push(Dimension { key, candidates });
    }

    let is_repeat = |(index, own): &(usize, &Dimension)| {
        dimensions[..*index].iter().any(|earlier| earlier.key == own.key)
    };
    match dimensions.iter().enumerate().find(is_repeat) {
        Some((_, repeat)) => Err(fault(&repeat.key, "is given twice")),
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
                Err(fault(key, "needs finite bounds, with low below high"))
            } else if log && low <= 0.0 {
                Err(fault(key, "needs low above 0 for log = true"))
            } else {
                let whole = range["low"].is_integer() && range["high"].is_integer();
                Ok(Candidates::Between { low, high, log, whole })
            }
        }
        _ => Err(fault(key, "takes the numbers low and high, and perhaps log = true")),
    }
}

fn fault(key: &str, problem: impl std::fmt::Display) -> Error {
    Error::setting(&format!("tune.space.{key}"), problem)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Algo;

    fn default_space(base: &str) -> Vec<Dimension> {
        let base = Settings::from_toml(&format!("env.id = 'Pendulum-v1'\n{base}"), "base").unwrap();
        TuneConfig::default().dimensions(&base, &Settings::default()).unwrap()
    }

    #[test]
    fn every_algorithm_takes_all_of_its_default_space() {
        let spaces: Table = DEFAULT_SPACES.parse().unwrap();
        for name in Algo::defaults().into_iter().map(|algo| algo.name()) {
            let dataset = if name == "bc" { "algo.dataset = 'demos.npz'" } else { "" };
            let space = default_space(&format!("algo.name = '{name}'\n{dataset}"));
            assert_eq!(space.len(), spaces[name]["algo"].as_table().unwrap().len(), "{name}");
        }
    }

    #[test]
    fn a_default_space_leaves_out_what_would_have_no_effect() {
        let has_clipping =
            |base| default_space(base).iter().any(|own| own.key == "algo.clip_range");
        assert_eq!(["", "algo.objective = 'vanilla'"].map(has_clipping), [true, false]);
    }
}
