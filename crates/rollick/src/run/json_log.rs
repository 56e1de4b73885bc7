//! A log of JSON lines, each with a `step`, that a resumed run can take up without duplicates.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;

use serde::Serialize;

use crate::{Error, Result};

pub struct JsonLog {
    path: PathBuf,
    file: BufWriter<File>,
    /// The row that was appended last.
    line: Vec<u8>,
}

impl JsonLog {
    /// Opens the log to continue after `step`. Later rows are from a stretch that was never saved
    /// and will be trained again, so they are dropped, as is a last line that was cut off.
    pub fn open(path: PathBuf, step: u64) -> Result<Self> {
        let open = || {
            let mut file = OpenOptions::new()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(&path)?;
            let (end, is_open) = end_of_rows_through(step, &file)?;
            file.set_len(end)?;
            file.seek(SeekFrom::Start(end))?;
            is_open.then(|| file.write_all(b"\n")).transpose()?;
            Ok(BufWriter::with_capacity(1 << 16, file))
        };
        Ok(Self { file: open().map_err(Error::writing(&path))?, path, line: Vec::new() })
    }

    pub fn append(&mut self, row: &impl Serialize) -> Result<()> {
        self.line.clear();
        let written = serde_json::to_writer(&mut self.line, row).map_err(io::Error::from);
        self.line.push(b'\n');
        written.and_then(|()| self.file.write_all(&self.line)).map_err(Error::writing(&self.path))
    }

    /// Puts a row in the place of the one that was appended last.
    pub fn amend(&mut self, row: &impl Serialize) -> Result<()> {
        let start = self.file.seek(SeekFrom::Current(-(self.line.len() as i64)));
        let cut = start.and_then(|start| self.file.get_ref().set_len(start));
        cut.map_err(Error::writing(&self.path))?;
        self.append(row)
    }

    /// Lets other programs see every row.
    pub fn flush(&mut self) -> Result<()> {
        self.file.flush().map_err(Error::writing(&self.path))
    }

    /// Puts every row on the disk, so that no checkpoint is ever ahead of its log.
    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        self.file.get_ref().sync_data().map_err(Error::writing(&self.path))
    }
}

/// Where the last row up to `last_step` ends, and whether it lacks its line end.
fn end_of_rows_through(last_step: u64, file: &File) -> io::Result<(u64, bool)> {
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    let (mut position, mut end) = (0, (0, false));
    while reader.read_until(b'\n', &mut line)? > 0 {
        let text = String::from_utf8_lossy(&line);
        match step_of(&text) {
            Some(step) if step <= last_step as f64 && text.trim_end().ends_with('}') => {
                end = (position + line.len() as u64, !text.ends_with('\n'));
            }
            None if position == 0 && text.ends_with('\n') && !text.trim().is_empty() => {
                return Err(io::Error::other("its first line is no row of UTF-8 JSON with a step"));
            }
            _ => {}
        }
        position += line.len() as u64;
        line.clear();
    }
    Ok(end)
}

/// Reads only the step, so that a row stays whatever another program has made of the rest.
fn step_of(row: &str) -> Option<f64> {
    let value = row.split_once("\"step\"")?.1.trim_start().strip_prefix(':')?;
    value.split([',', '}']).next()?.trim().parse().ok()
}
