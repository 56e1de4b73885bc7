//! A length of training, in steps or in episodes.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use toml::Value;

use super::count::count;
use super::from_value::from_value;

/// A number of steps, or as in Stable-Baselines3, `[n, "step"]` or `[n, "episode"]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "Value")]
#[non_exhaustive]
pub enum Interval {
    /// So many steps.
    Steps(u64),
    /// So many episodes, over all copies.
    Episodes(u64),
}

impl Interval {
    pub(crate) fn has_passed(self, steps: u64, episodes: u64) -> bool {
        match self {
            Self::Steps(len) => steps >= len,
            Self::Episodes(len) => episodes >= len,
        }
    }

    fn parse(value: &Value) -> Option<Self> {
        let (len, unit) = match value.as_array().map(Vec::as_slice) {
            Some([len, Value::String(unit)]) => (len, unit.trim().to_lowercase()),
            _ => (value, "step".into()),
        };
        match (count(len).filter(|&len| i64::try_from(len).is_ok()), unit.trim_end_matches('s')) {
            (Some(len), "step") => Some(Self::Steps(len)),
            (Some(len), "episode") => Some(Self::Episodes(len)),
            _ => None,
        }
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_value(deserializer, r#"a number of steps or [n, "episode"]"#, Self::parse)
    }
}

impl From<Interval> for Value {
    fn from(interval: Interval) -> Self {
        match interval {
            Interval::Steps(len) => Self::Integer(len as i64),
            Interval::Episodes(len) => {
                Self::Array(vec![Self::Integer(len as i64), "episode".into()])
            }
        }
    }
}

impl JsonSchema for Interval {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Interval".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["integer", "string", "array"] })
    }
}
