//! Values that change over a run.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Serialize};

use super::check;
use crate::{Error, Result};

/// A number, or `{ linear = [start, end] }`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[non_exhaustive]
pub enum Schedule {
    /// The same throughout.
    Constant(f64),
    /// A straight line over the run's `steps`.
    Linear {
        /// The values at the start and at the end.
        linear: [f64; 2],
    },
    /// Whatever the program supplies before each update, such as a Python function's value.
    Supplied(Supplied),
}

/// The word that stands in a config for a schedule that is not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Supplied {
    /// A function of the remaining progress.
    Function,
}

/// Where a run stands on its schedules.
#[derive(Default)]
pub(crate) struct Clock {
    /// The fraction of the run that is left.
    pub remaining: f64,
    total: u64,
    /// The step at which schedules start. It is negative if they began in another run.
    pub origin: f64,
    /// Values from the program, which take the place of the settings' own.
    pub supplied: BTreeMap<String, f64>,
}

impl Clock {
    /// Lays the schedules out over `total` steps, of which `steps` are taken.
    pub fn set(&mut self, steps: u64, total: u64) {
        self.total = total;
        self.advance_to(steps);
    }

    pub fn advance_to(&mut self, steps: u64) {
        self.remaining =
            (1.0 - (steps as f64 - self.origin) / (self.total as f64 - self.origin)).max(0.0);
    }

    /// The present value of the setting called `key`.
    pub fn read(&self, key: &str, schedule: &Schedule) -> Result<f64> {
        match (self.supplied.get(key), schedule) {
            (Some(&value), _) | (_, &Schedule::Constant(value)) => Ok(value),
            (_, Schedule::Linear { linear: [start, end] }) => {
                Ok(end + (start - end) * self.remaining)
            }
            (_, Schedule::Supplied(_)) => Err(Error::setting(
                key,
                "is a function, and functions are never stored; pass it again to rollick.load",
            )),
        }
    }
}

impl Schedule {
    pub(crate) fn validate(&self, key: &str) -> Result<()> {
        match self {
            Self::Supplied(_) => Ok(()),
            Self::Constant(value) => check::non_negative(key, *value),
            Self::Linear { linear } => {
                linear.iter().try_for_each(|&end| check::non_negative(key, end))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScheduleVisitor)
    }
}

/// Written out because a derived, untagged enum cannot say which part was wrong.
struct ScheduleVisitor;

impl<'de> Visitor<'de> for ScheduleVisitor {
    type Value = Schedule;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number or { linear = [start, end] }")
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Schedule, E> {
        Ok(Schedule::Constant(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Schedule, E> {
        Ok(Schedule::Constant(value as f64))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Schedule, E> {
        if text == "function" {
            return Ok(Schedule::Supplied(Supplied::Function));
        }
        text.trim()
            .parse()
            .map(Schedule::Constant)
            .map_err(|_| E::invalid_type(Unexpected::Str(text), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Schedule, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            linear: [f64; 2],
        }

        let Table { linear } = Table::deserialize(MapAccessDeserializer::new(map))?;
        Ok(Schedule::Linear { linear })
    }
}
