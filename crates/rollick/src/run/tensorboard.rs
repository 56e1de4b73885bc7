//! TensorBoard's event files: checksummed records of a few protobuf messages.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use prost::Message;

use crate::log::{Buckets, Histogram, Metrics};
use crate::{Error, Result};

pub struct EventFile {
    path: PathBuf,
    file: BufWriter<File>,
}

impl EventFile {
    /// Starts a new file for the steps after `step`.
    pub fn create(folder: &Path, step: u64) -> Result<Self> {
        // Readers take the files in the order of their names.
        let now = now();
        let (seconds, nanoseconds) = (now.as_secs(), now.subsec_nanos());
        let path = folder.join(format!("events.out.tfevents.{seconds}.{nanoseconds:09}.rollick"));
        let file = BufWriter::with_capacity(
            1 << 16,
            File::create_new(&path).map_err(Error::writing(&path))?,
        );

        let mut events = Self { path, file };
        events.write(Event { file_version: Some("brain.Event:2".into()), ..Event::at(0) })?;
        // This makes readers drop what an earlier file holds beyond the checkpoint.
        events.write(Event {
            session_log: Some(SessionLog { status: SESSION_START }),
            ..Event::at(step + 1)
        })?;
        Ok(events)
    }

    pub fn append(&mut self, metrics: &Metrics, histograms: Vec<Histogram>) -> Result<()> {
        let scalars = metrics.iter().map(|(tag, value)| Value {
            tag: tag.into(),
            simple_value: Some(value as f32),
            histogram: None,
        });
        let histograms = histograms.into_iter().map(|Histogram { name, buckets }| Value {
            tag: name,
            simple_value: None,
            histogram: Some(buckets),
        });
        let values = scalars.chain(histograms);
        self.write(Event {
            summary: Some(Summary { values: values.collect() }),
            ..Event::at(metrics.step)
        })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.file.flush().map_err(Error::writing(&self.path))
    }

    fn write(&mut self, event: Event) -> Result<()> {
        let payload = event.encode_to_vec();
        let length = (payload.len() as u64).to_le_bytes();
        let mut write = |part: &[u8]| -> io::Result<()> {
            let checksum = crc32c::crc32c(part).rotate_right(15).wrapping_add(0xA282_EAD8);
            self.file.write_all(part)?;
            self.file.write_all(&checksum.to_le_bytes())
        };
        write(&length).and_then(|()| write(&payload)).map_err(Error::writing(&self.path))
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

const SESSION_START: i32 = 1;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

impl Event {
    fn at(step: u64) -> Self {
        Self { wall_time: now().as_secs_f64(), step, ..Self::default() }
    }
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Value>,
}

#[derive(Message)]
struct Value {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional, so that a zero is written too.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
    #[prost(message, optional, tag = "5")]
    histogram: Option<Buckets>,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}
