//! A run's metrics, as columns.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use indexmap::IndexMap;
use rollick::{Error, Result};
use serde::de::{Deserializer, Error as _, MapAccess, Visitor};
use serde_json::Value;

pub(crate) const FILE: &str = "metrics.jsonl";
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_KEYS: usize = 1_000;

/// Every row that a run has logged so far.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Each row's step, in increasing order.
    pub steps: Vec<u64>,
    /// For each key, a value in every row: NaN where the row has none.
    pub columns: IndexMap<String, Vec<f64>>,
}

impl Log {
    /// Reads a run folder's `metrics.jsonl`, or such a file. A last line that is cut is left out.
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(FILE) } else { path.to_owned() };
        let unreadable = |error| Error::Input(format!("cannot load {}: {error}", path.display()));
        let mut reader = BufReader::new(File::open(&path).map_err(unreadable)?);

        let (mut log, mut line) = (Self::default(), String::new());
        for number in 1.. {
            line.clear();
            let read = reader.by_ref().take(MAX_LINE_BYTES).read_line(&mut line);
            let fault = |problem: &dyn std::fmt::Display| {
                Error::Input(format!(
                    "{}:{number}: {problem}; mend or delete that line",
                    path.display()
                ))
            };

            match read.map_err(|error| fault(&error))? as u64 {
                0 => break,
                MAX_LINE_BYTES => return Err(fault(&"a row holds less than 1 MiB")),
                _ => match log.add_row(line.trim_start_matches('\u{feff}').trim()) {
                    Err(error) if line.ends_with('\n') => return Err(fault(&error)),
                    _ => {}
                },
            }
        }
        Ok(log)
    }

    /// The steps at which `key` has a value, with those values.
    pub fn series(&self, key: &str) -> impl DoubleEndedIterator<Item = (f64, f64)> {
        let values = self.columns.get(key).map_or(&[][..], Vec::as_slice);
        let points = self.steps.iter().zip(values).map(|(&step, &value)| (step as f64, value));
        points.filter(|(_, value)| !value.is_nan())
    }

    /// A row that cannot be read leaves no value behind.
    fn add_row(&mut self, text: &str) -> serde_json::Result<()> {
        if text.is_empty() {
            return Ok(());
        }

        let mut json = serde_json::Deserializer::from_str(text);
        let step = json.deserialize_map(Row(self)).and_then(|step| json.end().map(|()| step));
        self.steps.extend(step.as_ref().ok());
        self.columns.values_mut().for_each(|column| column.resize(self.steps.len(), f64::NAN));
        step.map(drop)
    }
}

/// Adds a row's numbers straight to the columns, and gives its step.
struct Row<'a>(&'a mut Log);

/// A key that is copied only if it has an escape.
#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

impl<'de> Visitor<'de> for Row<'_> {
    type Value = u64;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object with a step")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut row: A) -> Result<u64, A::Error> {
        let (Log { steps, columns }, mut step) = (self.0, None);
        while let Some((Key(key), value)) = row.next_entry::<Key<'_>, Value>()? {
            let Some(number) = value.as_f64() else { continue };
            if key == "step" {
                step = Some(number as u64).filter(|&step| step as f64 == number);
            } else if let Some(column) = columns.get_mut(&*key) {
                column.truncate(steps.len());
                column.push(number);
            } else if columns.len() < MAX_KEYS {
                let earlier = std::iter::repeat_n(f64::NAN, steps.len());
                columns.insert(key.into_owned(), earlier.chain([number]).collect());
            } else {
                return Err(A::Error::custom(format_args!("a log has at most {MAX_KEYS} keys")));
            }
        }

        let step = step.filter(|step| steps.last().is_none_or(|last| last < step));
        step.ok_or_else(|| A::Error::custom("a row needs a whole step, above the row before's"))
    }
}
