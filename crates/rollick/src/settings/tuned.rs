//! A number that may be left to SAC to tune.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use toml::Value;

use super::from_value::from_value;

/// A number, `"auto"`, or as in Stable-Baselines3, `"auto_0.1"` to say where tuning starts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "Value")]
#[non_exhaustive]
pub enum Tuned {
    /// This value throughout.
    Fixed(f64),
    /// Chosen by the algorithm, perhaps from a given start.
    Auto(Option<f64>),
}

impl Tuned {
    fn parse(value: &Value) -> Option<Self> {
        let text =
            value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase());
        let read = match text.strip_prefix("auto_") {
            Some(start) => start.parse().map(|start| Self::Auto(Some(start))),
            None if text == "auto" => Ok(Self::Auto(None)),
            None => text.parse().map(Self::Fixed),
        };
        read.ok()
    }
}

impl<'de> Deserialize<'de> for Tuned {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_value(deserializer, r#"a number or "auto""#, Self::parse)
    }
}

impl From<Tuned> for Value {
    fn from(tuned: Tuned) -> Self {
        match tuned {
            Tuned::Fixed(value) => value.into(),
            Tuned::Auto(None) => "auto".into(),
            Tuned::Auto(Some(start)) => format!("auto_{start}").into(),
        }
    }
}

impl JsonSchema for Tuned {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Tuned".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["number", "string"] })
    }
}
