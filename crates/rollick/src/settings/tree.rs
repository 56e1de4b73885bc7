//! Settings from files, flags and keywords, each remembering where it came from.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::env::without_folder;
use crate::{Error, Result};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_KEY_BYTES: usize = 1_024;
/// The keys whose values belong to the user at every depth, and so keep their letter case.
const VERBATIM: [&str; 2] = ["kwargs", "tasks"];
/// The table whose own keys name the user's observations, and so keep their letter case.
const BY_OBSERVATION: &str = "encoders";

/// Values that are not yet checked. Later ones override earlier ones.
///
/// ```
/// let mut settings = rollick::Settings::from_toml("[env]\nid = 'CartPole-v1'", "ppo.toml")?;
/// settings.set("algo.n_steps", 128)?;
/// settings.assign("steps = 50k")?;
/// assert_eq!(settings.resolve()?.steps, 50_000);
///
/// settings.set("algo.n_step", 64)?;
/// assert!(settings.resolve().unwrap_err().to_string().contains("did you mean"));
/// # Ok::<(), rollick::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings {
    table: Table,
    /// For each dotted key, a place such as `ppo.toml:7`.
    origins: BTreeMap<String, String>,
}

impl Settings {
    /// Reads a TOML file of up to 1 MiB.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read =
            File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| Error::unreadable(path, error))? as u64 > MAX_FILE_BYTES {
            return Err(Error::unreadable(path, "a config file holds at most 1 MiB"));
        }

        let text = String::from_utf8(bytes)
            .map_err(|_| Error::unreadable(path, "it is not UTF-8 text; save it as UTF-8"))?;
        Self::from_toml(&text, &path.display().to_string())
    }

    /// Parses TOML. Errors call the text `name`.
    pub fn from_toml(text: &str, name: &str) -> Result<Self> {
        let line_ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let place =
            |offset| format!("{name}:{}", 1 + line_ends.partition_point(|&end| end < offset));
        let malformed = |error: toml::de::Error| {
            let place = place(error.span().map_or(0, |span| span.start));
            Error::Input(format!("{place}: {}", error.to_string().trim_end()))
        };

        let mut settings = Self::default();
        settings.note_origins("", DeTable::parse(text).map_err(malformed)?.get_ref(), &place)?;

        settings.table = lowercased("", text.parse().map_err(malformed)?, Keys::Settings)
            .map_err(|error| settings.locate(error))?;
        Ok(settings)
    }

    /// Applies `KEY=VALUE`, where the value is TOML or else bare text.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        let Some((key, text)) = assignment.split_once('=') else {
            return Err(Error::Input(format!(
                "{assignment:?} is not KEY=VALUE, such as algo.n_steps=128"
            )));
        };
        let value = text.trim().parse().unwrap_or_else(|_| Value::from(text.trim()));
        self.set(key.trim(), value)
    }

    /// Sets a dotted key. A table is merged into the table that is there.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> Result<()> {
        if key.split('.').any(str::is_empty) || key.split('.').count() > 16 {
            return Err(Error::Input(format!("{key:?} is not a key such as algo.n_steps")));
        }

        let nest = |inner, name: &str| Value::Table(Table::from_iter([(name.to_owned(), inner)]));
        let Value::Table(table) = key.rsplit('.').fold(value.into(), nest) else { unreachable!() };
        self.merge(Self::from_table(lowercased("", table, Keys::Settings)?));
        Ok(())
    }

    /// Sets a dotted key if there is a value for it.
    #[doc(hidden)]
    pub fn set_some(&mut self, key: &str, value: Option<impl Into<Value>>) -> Result<()> {
        value.map_or(Ok(()), |value| self.set(key, value))
    }

    /// Names the environment of a stored run. What was set for another one is dropped.
    #[doc(hidden)]
    pub fn name_env(&mut self, id: &str) -> Result<()> {
        let text = |key| self.get(key).and_then(Value::as_str);
        if text("env.id").map(without_folder) != Some(without_folder(id))
            || text("env.source") == Some("given")
        {
            ["env.source", "env.kwargs", "env.tasks"].iter().for_each(|key| self.remove(key));
        }
        self.set("env.id", id)
    }

    /// Lays `other` over these settings.
    pub fn merge(&mut self, other: Self) {
        for key in other.keys() {
            self.origins.remove(&key.to_lowercase());
        }
        self.origins.extend(other.origins);
        merge_tables(&mut self.table, other.table);
    }

    /// Takes a dotted key out, so that its default applies.
    #[doc(hidden)]
    pub fn remove(&mut self, key: &str) {
        let mut names: Vec<_> = key.split('.').collect();
        let last = names.pop().unwrap_or_default();
        let table = names
            .into_iter()
            .try_fold(&mut self.table, |table, name| table.get_mut(name)?.as_table_mut());
        table.map(|table| table.remove(last));
    }

    /// The value at a dotted key.
    #[doc(hidden)]
    pub fn get(&self, key: &str) -> Option<&Value> {
        let mut names = key.split('.');
        let first = self.table.get(names.next()?)?;
        names.try_fold(first, |value, name| value.get(name))
    }

    /// The dotted key of every value that is set.
    #[doc(hidden)]
    pub fn keys(&self) -> Vec<String> {
        self.entries().into_iter().map(|(key, _)| key).collect()
    }

    /// Every value that is set, by its dotted key. [`Settings::get`] cannot find those under a
    /// name that has a dot of its own, such as an encoder's `"arm.joints"`.
    #[doc(hidden)]
    pub fn entries(&self) -> Vec<(String, &Value)> {
        fn below<'a>(prefix: &str, table: &'a Table) -> Vec<(String, &'a Value)> {
            let entries = table.iter().flat_map(|(name, value)| match value {
                Value::Table(table) if !table.is_empty() => {
                    below(&format!("{prefix}{name}."), table)
                }
                _ => vec![(format!("{prefix}{name}"), value)],
            });
            entries.collect()
        }
        below("", &self.table)
    }

    pub(crate) fn from_table(table: Table) -> Self {
        Self { table, origins: BTreeMap::new() }
    }

    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    /// The settings as a file.
    pub fn to_toml(&self) -> String {
        self.table.to_string()
    }

    /// Adds the file and line to an error about a setting that came from a file.
    #[doc(hidden)]
    pub fn locate(&self, error: Error) -> Error {
        let Error::Setting { key, message } = error else { return error };
        match self.origins.get(&key.to_lowercase()) {
            Some(origin) => Error::Setting { message: format!("{origin}: {message}"), key },
            None => Error::Setting { key, message },
        }
    }

    fn note_origins(
        &mut self,
        prefix: &str,
        table: &DeTable<'_>,
        place: &impl Fn(usize) -> String,
    ) -> Result<()> {
        for (name, value) in table {
            let key = dotted(prefix, &name.get_ref().to_lowercase())?;
            if let DeValue::Table(inner) = value.get_ref() {
                self.note_origins(&format!("{key}."), inner, place)?;
            }
            self.origins.insert(key, place(name.span().start));
        }
        Ok(())
    }
}

/// What a table's own keys name.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Settings,
    Observations,
}

/// Every key under a table repeats the table's name, so long names could fill the memory.
fn dotted(prefix: &str, name: &str) -> Result<String> {
    let key = format!("{prefix}{name}");
    match key.len() {
        ..=MAX_KEY_BYTES => Ok(key),
        _ => Err(Error::Input(format!("the key {key:.40}… has more than {MAX_KEY_BYTES} bytes"))),
    }
}

fn lowercased(prefix: &str, table: Table, keys: Keys) -> Result<Table> {
    let mut lower = Table::new();
    for (name, value) in table {
        let name = if keys == Keys::Settings { name.to_lowercase() } else { name };
        let below = dotted(prefix, &name)? + ".";
        let value = match (keys, name.as_str()) {
            (Keys::Settings, name) if VERBATIM.contains(&name) => value,
            (Keys::Settings, BY_OBSERVATION) => {
                lowercased_within(&below, value, Keys::Observations)?
            }
            _ => lowercased_within(&below, value, Keys::Settings)?,
        };
        if lower.insert(name.clone(), value).is_some() {
            return Err(Error::setting(
                &format!("{prefix}{name}"),
                "is given twice, in different letter case",
            ));
        }
    }
    Ok(lower)
}

fn lowercased_within(prefix: &str, value: Value, keys: Keys) -> Result<Value> {
    match value {
        Value::Table(table) => lowercased(prefix, table, keys).map(Value::Table),
        Value::Array(items) => {
            let items = items.into_iter().map(|item| lowercased_within(prefix, item, keys));
            items.collect::<Result<_>>().map(Value::Array)
        }
        other => Ok(other),
    }
}

fn merge_tables(base: &mut Table, over: Table) {
    for (name, value) in over {
        match (base.get_mut(&name), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge_tables(base, over),
            (_, value) => _ = base.insert(name, value),
        }
    }
}
