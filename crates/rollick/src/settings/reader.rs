//! Reads typed settings from a TOML tree, as forgivingly as stays unambiguous.
//!
//! Because the leniency lives here, a method's config is plain Rust: any integer field takes `1e5`
//! or `"100k"`, any enum ignores letter case, any option takes `"none"`, and every error knows its
//! key.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, Error as _, Expected, IntoDeserializer, Unexpected, Visitor};
use toml::Value;

use super::count::count;
use super::spelling::suggestion;

/// The key that picks an enum's variant when the enum is written as a table.
pub const TAG: &str = "name";

/// A value and its dotted key.
#[derive(Clone)]
pub struct Reader<'a> {
    pub value: &'a Value,
    pub key: String,
}

/// What is wrong, and at which key once that is known.
#[derive(Debug, thiserror::Error)]
#[error("{problem:?}")]
pub struct Fault {
    pub key: Option<String>,
    pub problem: Problem,
}

#[derive(Debug)]
pub enum Problem {
    UnknownKey {
        name: String,
        known: &'static [&'static str],
    },
    /// Completes a sentence that starts with the key.
    Other(String),
}

impl de::Error for Fault {
    fn custom<T: Display>(problem: T) -> Self {
        Self { key: None, problem: Problem::Other(problem.to_string()) }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("must be {expected}, not {found}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn invalid_length(len: usize, _: &dyn Expected) -> Self {
        Self::custom(format_args!("has the wrong number of items ({len})"))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::custom(format_args!("needs the key {name:?}"))
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self { key: None, problem: Problem::UnknownKey { name: name.to_owned(), known } }
    }
}

impl<'a> Reader<'a> {
    fn child(&self, name: &str, value: &'a Value) -> Self {
        Self {
            value,
            key: if self.key.is_empty() { name.to_owned() } else { format!("{}.{name}", self.key) },
        }
    }

    /// Claims for this key a fault that no deeper key has claimed.
    fn blame<T>(&self, result: Result<T, Fault>) -> Result<T, Fault> {
        result.map_err(|fault| Fault { key: fault.key.or_else(|| Some(self.key.clone())), ..fault })
    }

    fn refuse<T>(&self, expected: &str) -> Result<T, Fault> {
        self.blame(Err(Fault::custom(format_args!("must be {expected}, not {}", self.value))))
    }

    /// Whether the value is the given word, in any letter case.
    fn says(&self, word: &str) -> bool {
        self.value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(word))
    }

    fn variant(&self, variants: &'static [&'static str]) -> Result<&'static str, Fault> {
        let found = variants.iter().find(|variant| self.says(variant)).copied();
        let help = || suggestion(self.value.as_str().unwrap_or_default(), variants);
        self.blame(
            found
                .ok_or_else(|| Fault::custom(format_args!("cannot be {}; {}", self.value, help()))),
        )
    }

    fn visit_table<'de, V: Visitor<'de>>(&self, visitor: V) -> Result<V::Value, Fault> {
        let Some(table) = self.value.as_table() else { return self.refuse("a table") };
        let entries = table.iter().map(|(name, value)| (name.as_str(), self.child(name, value)));
        self.blame(visitor.visit_map(MapDeserializer::new(entries)))
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.blame(match self.value {
            Value::String(text) => visitor.visit_str(text),
            Value::Integer(integer) => visitor.visit_i64(*integer),
            Value::Float(float) => visitor.visit_f64(*float),
            Value::Boolean(boolean) => visitor.visit_bool(*boolean),
            Value::Datetime(_) => self.refuse("something other than a date"),
            Value::Table(_) => self.visit_table(visitor),
            Value::Array(items) => {
                let items = items.iter().map(|value| Reader { value, key: self.key.clone() });
                SeqDeserializer::new(items).deserialize_any(visitor)
            }
        })
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let spelt = [true, false].into_iter().find(|truth| self.says(&truth.to_string()));
        self.value
            .as_bool()
            .or(spelt)
            .map_or_else(|| self.refuse("true or false"), |truth| visitor.visit_bool(truth))
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match count(self.value) {
            Some(count) => self.blame(visitor.visit_u64(count)),
            None => self.refuse(r#"a whole number from 0 up, such as 100_000, 1e5 or "100k""#),
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let negative = || self.value.to_string().trim_matches('"').parse().ok();
        let number = count(self.value).and_then(|count| count.try_into().ok()).or_else(negative);
        number.map_or_else(|| self.refuse("a whole number"), |number| visitor.visit_i64(number))
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let number = match self.value {
            Value::Integer(integer) => Some(*integer as f64),
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_float(),
        };
        let expected = if self.says("none") { "a number (inf for no limit)" } else { "a number" };
        number.map_or_else(|| self.refuse(expected), |number| visitor.visit_f64(number))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.says("none") { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.value.is_array() {
            self.deserialize_any(visitor)
        } else {
            self.refuse("a list in [brackets]")
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        // A table that is always there is unset by leaving all its keys at their defaults.
        let empty = Value::Table(<_>::default());
        Reader { value: if self.says("none") { &empty } else { self.value }, key: self.key }
            .visit_table(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let only_entry = self.value.as_table().filter(|table| table.len() == 1);
        let access = match (self.value.get(TAG), only_entry.and_then(|table| table.iter().next())) {
            (Some(tag), _) => {
                Variant::Tagged(self.child(TAG, tag).variant(variants)?, self.clone())
            }
            (_, Some((name, value))) => {
                let word = Reader { value: &name.as_str().into(), key: self.key.clone() };
                Variant::Entry(word.variant(variants)?, Reader { value, key: self.key.clone() })
            }
            _ => Variant::Tagged(self.variant(variants)?, self.clone()),
        };
        self.blame(visitor.visit_enum(access))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 u8 u16 u32 f32 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, Fault> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// An enum's variant, by name, and where its settings are.
enum Variant<'a> {
    /// A bare word, or a table whose keys besides the tag are the settings.
    Tagged(&'static str, Reader<'a>),
    /// The value of a table's only key, as in `{ linear = 64 }`.
    Entry(&'static str, Reader<'a>),
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<S: de::DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Fault> {
        let (Self::Tagged(name, _) | Self::Entry(name, _)) = self;
        Ok((seed.deserialize(name.into_deserializer())?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Fault;

    fn unit_variant(self) -> Result<(), Fault> {
        match self {
            Self::Tagged(_, reader) if reader.value.is_str() => Ok(()),
            Self::Tagged(name, _) | Self::Entry(name, _) => {
                Err(Fault::custom(format_args!("takes {name:?} as a word in quotes, not a table")))
            }
        }
    }

    fn newtype_variant_seed<S: de::DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        match self {
            Self::Entry(_, reader) => seed.deserialize(reader),
            Self::Tagged(name, Reader { value, key }) => {
                let mut settings = value.as_table().cloned().unwrap_or_default();
                settings.remove(TAG);
                let read = seed.deserialize(Reader { value: &settings.into(), key });
                read.map_err(|fault| match value.is_str() {
                    true => Fault::custom(format_args!("needs {name:?} as {{ {name} = … }}")),
                    false => fault,
                })
            }
        }
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Fault> {
        unreachable!("a variant of a setting wraps at most one value")
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], _: V) -> Result<V::Value, Fault> {
        unreachable!("a variant of a setting wraps at most one value")
    }
}
