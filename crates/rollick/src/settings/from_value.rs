//! Reading a setting that has several forms, by converting its TOML value.

use std::fmt;

use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use toml::Value;

/// Serde's `try_from` converts after the config reader has left the key, so its errors lack one.
pub fn from_value<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    forms: &'static str,
    parse: fn(&Value) -> Option<T>,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(Converter { forms, parse })
}

struct Converter<T> {
    forms: &'static str,
    parse: fn(&Value) -> Option<T>,
}

impl<T> Converter<T> {
    fn convert<E: Error>(self, value: Value) -> Result<T, E> {
        (self.parse)(&value)
            .ok_or_else(|| E::custom(format_args!("must be {}, not {value}", self.forms)))
    }
}

impl<'de, T> Visitor<'de> for Converter<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.forms)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        self.convert(number.into())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<T, E> {
        self.convert(number.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        self.convert(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
        self.convert(Value::deserialize(SeqAccessDeserializer::new(items))?)
    }
}
