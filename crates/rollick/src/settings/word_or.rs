//! Settings that are either a known word or something spelt out, such as a critic or an encoder.

use std::fmt;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};

use super::spelling::suggestion;

/// Reads one of `words` in any letter case, or else a list or table, which `otherwise` describes.
///
/// A derived, untagged enum could not say which part was wrong.
pub fn word_or<'de, D: Deserializer<'de>, T: Clone, Long: Deserialize<'de>>(
    deserializer: D,
    words: &[(&'static str, T)],
    otherwise: &'static str,
    wrap: fn(Long) -> T,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(WordOr { words, otherwise, wrap, wrap_source: None })
}

/// Like [`word_or`], but text with a colon names code, as in `file.py:Class`.
pub fn word_source_or<'de, D: Deserializer<'de>, T: Clone, Long: Deserialize<'de>>(
    deserializer: D,
    words: &[(&'static str, T)],
    wrap_source: fn(String) -> T,
    otherwise: &'static str,
    wrap: fn(Long) -> T,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(WordOr { words, otherwise, wrap, wrap_source: Some(wrap_source) })
}

struct WordOr<'a, T, Long> {
    words: &'a [(&'static str, T)],
    otherwise: &'static str,
    wrap: fn(Long) -> T,
    wrap_source: Option<fn(String) -> T>,
}

impl<T, Long> WordOr<'_, T, Long> {
    fn names(&self) -> Vec<&'static str> {
        self.words.iter().map(|&(name, _)| name).collect()
    }
}

impl<'de, T: Clone, Long: Deserialize<'de>> Visitor<'de> for WordOr<'_, T, Long> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} or {}", self.names().join(", "), self.otherwise)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        if let Some(wrap) = self.wrap_source.filter(|_| text.contains(':')) {
            return Ok(wrap(text.trim().to_owned()));
        }
        let found = self.words.iter().find(|(name, _)| text.trim().eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.clone()).ok_or_else(|| {
            E::custom(format_args!("cannot be {text:?}; {}", suggestion(text, &self.names())))
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
        Long::deserialize(SeqAccessDeserializer::new(items)).map(self.wrap)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
        Long::deserialize(MapAccessDeserializer::new(table)).map(self.wrap)
    }
}
