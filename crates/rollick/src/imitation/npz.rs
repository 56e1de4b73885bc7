//! NumPy's archives of arrays. Nothing in one is ever unpickled.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;

use npyz::{AutoSerialize, DType, NpyFile, Order, TypeChar, WriteOptions, WriterBuilder};
use rollick_env::Values;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::MAX_BYTES;
use super::table::{Array, Field, Table};
use crate::machine::ensure_fits;

/// A plain array's header is about a hundred bytes with two brackets. The parser recurses on more.
const MAX_HEADER_BYTES: u64 = 1_024;
const MAX_BRACKETS: usize = 8;

pub fn read(file: impl Read + Seek) -> Result<Table, String> {
    let broken =
        |error| format!("it is not a whole NPZ archive ({error}); write it with numpy.savez");
    let (mut archive, mut table) = (ZipArchive::new(file).map_err(broken)?, Table::default());

    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(broken)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let Some(name) = name.strip_suffix(".npy") else { continue };

        table.names.push(name.to_owned());
        let (size, field) = (entry.size(), Field::named(name));
        let array = read_array(entry.take(size), size, field.as_ref());
        let array = array.map_err(|problem| format!("its array {name:?} {problem}"))?;
        if let Some(earlier) =
            field.zip(array).and_then(|(field, array)| table.arrays.insert(field, array))
        {
            return Err(format!(
                "{name:?} means the same as another array of {} rows; keep one",
                earlier.rows()
            ));
        }
    }
    Ok(table)
}

/// Whether the file is an archive with an array of each of these names.
pub fn holds(path: &Path, names: &[String]) -> bool {
    let archive = File::open(path).ok().and_then(|file| ZipArchive::new(file).ok());
    archive.is_some_and(|archive| {
        names.iter().all(|name| archive.index_for_name(&format!("{name}.npy")).is_some())
    })
}

/// An array that is not wanted is only checked for objects.
fn read_array(
    mut entry: impl Read,
    size: u64,
    field: Option<&Field>,
) -> Result<Option<Array>, String> {
    let is_wanted = field.is_some();
    let broken = |error: io::Error| format!("is damaged: {error}");
    let mut start = Vec::new();
    entry.by_ref().take(MAX_HEADER_BYTES).read_to_end(&mut start).map_err(broken)?;
    if !has_plain_header(&start) {
        return if is_wanted { Err("is not a plain array of numbers".into()) } else { Ok(None) };
    }

    let file = NpyFile::new(io::BufReader::new(Cursor::new(start).chain(entry))).map_err(broken)?;
    if file.uses_pickled_array() {
        return Err("holds pickled objects, which could run code; save arrays of numbers".into());
    }
    if !is_wanted {
        return Ok(None);
    }

    let DType::Plain(dtype) = file.dtype() else {
        return Err("is not a plain array of numbers".into());
    };
    let bytes =
        file.shape().iter().fold(dtype.size_field(), |bytes, &len| bytes.saturating_mul(len));
    if size > MAX_BYTES {
        return Err(format!("has {size} bytes, and the limit is {MAX_BYTES}"));
    }
    if bytes > size || bytes == 0 || file.shape().is_empty() {
        return Err(format!(
            "has the shape {:?}, which is empty or not what it holds",
            file.shape()
        ));
    }
    ensure_fits(4 * u128::from(size), "its rows")
        .map_err(|error| format!("is too large: {error}"))?;

    let (shape, order) =
        (Vec::from_iter(file.shape().iter().map(|&len| len as usize)), file.order());
    macro_rules! take {
        ($type:ty => $kind:ident, $convert:expr) => {{
            let numbers = file.into_vec::<$type>().map_err(broken)?;
            let numbers = row_major(numbers, &shape, order);
            match field {
                Some(Field::Episodes) => Values::Floats(alternating(&numbers)),
                _ => Values::$kind(numbers.into_iter().map($convert).collect()),
            }
        }};
    }
    let values = match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Bool, 1) => take!(bool => Bytes, u8::from),
        (TypeChar::Uint, 1) => take!(u8 => Bytes, |x| x),
        (TypeChar::Uint, 2) => take!(u16 => Floats, f32::from),
        (TypeChar::Uint, 4) => take!(u32 => Floats, |x| x as f32),
        (TypeChar::Uint, 8) => take!(u64 => Floats, |x| x as f32),
        (TypeChar::Int, 1) => take!(i8 => Floats, f32::from),
        (TypeChar::Int, 2) => take!(i16 => Floats, f32::from),
        (TypeChar::Int, 4) => take!(i32 => Floats, |x| x as f32),
        (TypeChar::Int, 8) => take!(i64 => Floats, |x| x as f32),
        (TypeChar::Float, 2) => take!(npyz::half::f16 => Floats, f32::from),
        (TypeChar::Float, 4) => take!(f32 => Floats, |x| x),
        (TypeChar::Float, 8) => take!(f64 => Floats, |x| x as f32),
        _ => return Err(format!("has the type {dtype}; convert it to float32 or to integers")),
    };
    Ok(Some(Array { shape, values }))
}

/// 0 or 1 for each label, changing when it does, since close labels may round to one `f32`.
fn alternating<T: PartialOrd>(labels: &[T]) -> Vec<f32> {
    let runs = labels.chunk_by(|a, b| a == b).enumerate();
    let numbers = runs.flat_map(|(index, run)| {
        let is_nan = run[0].partial_cmp(&run[0]).is_none();
        std::iter::repeat_n(if is_nan { f32::NAN } else { (index % 2) as f32 }, run.len())
    });
    numbers.collect()
}

/// The header's length follows a magic word and a version. Version 1 has two bytes for it.
fn has_plain_header(start: &[u8]) -> bool {
    let header = match *start {
        [_, _, _, _, _, _, 1, _, low, high, ref rest @ ..]
        | [_, _, _, _, _, _, 2 | 3, _, low, high, 0, 0, ref rest @ ..] => {
            rest.get(..u16::from_le_bytes([low, high]).into())
        }
        _ => None,
    };
    header.is_some_and(|text| {
        text.iter().filter(|byte| b"([{".contains(byte)).count() <= MAX_BRACKETS
    })
}

fn row_major<T: Copy>(values: Vec<T>, shape: &[usize], order: Order) -> Vec<T> {
    if order == Order::C {
        return values;
    }
    // In Fortran's order, an index has the same digits the other way round.
    let stored_at = |index| {
        shape.iter().rev().fold((0, index), |(at, rest), len| (at * len + rest % len, rest / len)).0
    };
    (0..values.len()).map(|index| values[stored_at(index)]).collect()
}

/// An archive that is being written in memory.
pub struct Writer(ZipWriter<Cursor<Vec<u8>>>);

impl Writer {
    pub fn new() -> Self {
        Self(ZipWriter::new(Cursor::new(Vec::new())))
    }

    pub fn add<T: AutoSerialize>(
        &mut self,
        name: &str,
        shape: &[usize],
        values: impl Iterator<Item = T>,
    ) -> io::Result<()> {
        self.0.start_file(format!("{name}.npy"), SimpleFileOptions::default().large_file(true))?;
        let (shape, mut buffered) =
            (Vec::from_iter(shape.iter().map(|&len| len as u64)), io::BufWriter::new(&mut self.0));
        let mut array = WriteOptions::<T>::new()
            .default_dtype()
            .shape(&shape)
            .writer(&mut buffered)
            .begin_nd()?;
        array.extend(values)?;
        array.finish()?;
        buffered.flush()
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        Ok(self.0.finish()?.into_inner())
    }
}
