//! One row of named numbers.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

/// What a run reports after an update, under keys such as `train/approx_kl`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics {
    /// The run's environment steps so far.
    pub step: u64,
    values: Vec<(String, f64)>,
}

impl Metrics {
    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<f64> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Every key and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.values.iter().map(|(key, value)| (key.as_str(), *value))
    }

    pub(crate) fn at(step: u64) -> Self {
        Self { step, values: Vec::new() }
    }

    /// Sets a value. One that is not finite has no meaning yet, and no form in JSON, so it is
    /// left out.
    pub fn set(&mut self, key: &str, value: impl Into<f64>) {
        let value = value.into();
        self.values.retain(|(name, _)| name != key);
        if value.is_finite() {
            self.values.push((key.to_owned(), value));
        }
    }
}

impl Serialize for Metrics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_map(Some(1 + self.values.len()))?;
        row.serialize_entry("step", &self.step)?;
        for (key, value) in self.iter() {
            // A number that began as an `f32` is written without the digits that widening adds.
            if value.fract() != 0.0 && f64::from(value as f32) == value {
                row.serialize_entry(key, &(value as f32))?;
            } else {
                row.serialize_entry(key, &value)?;
            }
        }
        row.end()
    }
}
