//! Demonstrations as a table of text, the way that spreadsheets and scripts save one.

use std::collections::BTreeMap;

use csv::{ReaderBuilder, StringRecord, Trim};
use rollick_env::Values;

use super::table::{Array, Field, Table};

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// The lines that may come before the header, such as a title.
const MAX_PREAMBLE: usize = 20;

/// For each field, its columns by their numbers.
type Layout = BTreeMap<Field, BTreeMap<Option<usize>, usize>>;

pub fn read(text: &str) -> Result<Table, String> {
    // One kind of line end keeps the count of lines right.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut attempts = SEPARATORS.into_iter().filter_map(|separator| {
        let mut records = records(&text, separator);
        let header = records.by_ref().take(MAX_PREAMBLE).find(|(_, record)| is_header(record))?.1;
        Some((separator, header, records))
    });
    let (separator, header, records) = attempts.next().ok_or(
        "it has no header with columns such as obs_0, obs_1 and action, separated by commas, semicolons or tabs",
    )?;

    let layout = layout(&header)?;
    let mut columns: Vec<_> =
        layout.iter().map(|(field, places)| (field, places, Vec::new())).collect();
    let (mut lines, mut episodes) = (Vec::new(), Episodes::default());
    for (line, record) in records {
        if record.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            return Err(format!(
                "line {line} has {} cells, and the header {}; if its numbers have decimal commas, separate the cells by semicolons",
                record.len(),
                header.len()
            ));
        }
        for (field, places, numbers) in &mut columns {
            for &place in places.values() {
                let (name, cell) = (&header[place], record.get(place).unwrap_or_default());
                numbers.push(match field {
                    _ if cell.is_empty() => {
                        return Err(format!("line {line} has nothing under {name:?}"));
                    }
                    Field::Episodes => episodes.number(cell),
                    _ => number(cell, separator).ok_or_else(|| {
                        format!("line {line} has {cell:.40?} under {name:?}, which is no number")
                    })?,
                });
            }
        }
        lines.push(line);
    }

    let arrays = columns.into_iter().map(|(field, places, numbers)| {
        (
            field.clone(),
            Array { shape: vec![lines.len(), places.len()], values: Values::Floats(numbers) },
        )
    });
    let arrays: BTreeMap<_, _> = arrays.collect();
    Ok(Table { names: arrays.keys().map(Field::name).collect(), arrays, lines: Some(lines) })
}

/// The records that hold anything, each with its line.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    let records = builder.from_reader(text.as_bytes()).into_records();
    let records =
        records.map(|record| record.expect("valid text in memory, with any number of cells"));

    records.filter(|record| record.iter().any(|cell| !cell.is_empty())).map(move |record| {
        // A record's position is where the one before it ended, ahead of any blank lines.
        let start = record.position().expect("a record that was read");
        let blank =
            text.as_bytes()[start.byte() as usize..].iter().take_while(|&&byte| byte == b'\n');
        (start.line() + blank.count() as u64, record)
    })
}

/// A column's field, and its number as in `obs_3`, `Obs 3` or `obs[3]`.
fn column(title: &str) -> Option<(Field, Option<usize>)> {
    // NumPy writes a header as a comment.
    let title = title.trim_start_matches(['#', ' ']).trim_end_matches([']', ')']);
    let name = title.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let field = Field::named(name.trim_end_matches(['_', ' ', '.', '-', '[', '(']))?;
    Some((field, title[name.len()..].parse().ok()))
}

fn is_header(record: &StringRecord) -> bool {
    let fields: Vec<_> = record.iter().filter_map(column).map(|(field, _)| field).collect();
    fields.iter().any(|field| matches!(field, Field::Observations(_)))
        && fields.iter().any(|field| matches!(field, Field::Actions(_)))
}

fn layout(header: &StringRecord) -> Result<Layout, String> {
    let mut layout = Layout::new();
    for (place, title) in header.iter().enumerate() {
        let Some((field, number)) = column(title) else { continue };
        if layout.entry(field).or_default().insert(number, place).is_some() {
            return Err(format!("its header has {title:?} twice"));
        }
    }
    for (field, places) in &layout {
        let numbers: Vec<_> = places.keys().collect();
        if !numbers.windows(2).all(|pair| pair[0].is_some() && pair[0].map(|n| n + 1) == *pair[1]) {
            return Err(format!(
                "its columns of {} are not numbered one after another",
                field.name()
            ));
        }
    }
    Ok(layout)
}

/// Where cells are not separated by commas, a comma is a decimal one.
fn number(cell: &str, separator: u8) -> Option<f32> {
    let truth = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word));
    let cell = if separator == b',' { cell.to_owned() } else { cell.replacen(',', ".", 1) };
    truth.map(|truth| truth as f32).or_else(|| cell.replace('−', "-").parse().ok())
}

/// Numbers labels of any kind, so that neighbours differ when their labels do.
#[derive(Default)]
struct Episodes {
    label: String,
    is_odd: bool,
}

impl Episodes {
    fn number(&mut self, label: &str) -> f32 {
        if label != self.label {
            (self.label, self.is_odd) = (label.into(), !self.is_odd);
        }
        self.is_odd.into()
    }
}
