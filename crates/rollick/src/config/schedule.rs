//! Values that change over a run.

use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Serialize};

use super::check;
use crate::Result;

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
}

impl Schedule {
    /// The value when the fraction `remaining` of the run is left.
    pub(crate) fn at(&self, remaining: f64) -> f64 {
        match *self {
            Self::Constant(value) => value,
            Self::Linear { linear: [start, end] } => end + (start - end) * remaining,
        }
    }

    pub(crate) fn validate(&self, key: &str) -> Result<()> {
        match self {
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
