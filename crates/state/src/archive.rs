//! A state and its description in a safetensors file, with a format version and a checksum.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use safetensors::SafeTensors;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::State;
use crate::atomic::write_parts_atomically;
use crate::tree::Array;

/// The version of the files written here.
pub const FORMAT_VERSION: u32 = 1;

/// Everything goes under one metadata key, because safetensors orders several keys at random.
const METADATA_KEY: &str = "rollick";
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// The verified contents of a file.
pub struct Archive {
    bytes: Vec<u8>,
    description: String,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u32,
    checksum: String,
    description: String,
}

/// Why a file cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The bytes do not make up a safetensors file.
    #[error("it is cut short, damaged or not a safetensors file ({0})")]
    Malformed(String),
    /// The file is some other program's.
    #[error("it is a safetensors file that Rollick did not write")]
    Foreign,
    /// The file comes from a later release.
    #[error("it has format version {0}, and this release reads {FORMAT_VERSION}; upgrade Rollick")]
    Version(u32),
    /// The contents are not what was written.
    #[error("it is damaged (its checksum does not match); restore it from a copy")]
    Checksum,
}

impl Archive {
    /// Replaces the file at `path` atomically. Equal arguments give equal bytes.
    ///
    /// The arrays go straight to the file, with no copy in memory.
    pub fn write(path: &Path, description: &str, state: &State<'_>) -> io::Result<()> {
        let (checksum, description) = (checksum(description, state), description.to_owned());
        let envelope =
            serde_json::to_string(&Envelope { format: FORMAT_VERSION, checksum, description })?;

        // The widest elements go first, which keeps every array aligned.
        let mut arrays: Vec<_> = state.arrays.iter().collect();
        arrays.sort_by_key(|(_, array)| Reverse(array.dtype));

        let header = header(envelope, &arrays)?;
        let length = (header.len() as u64).to_le_bytes();
        let contents = arrays.iter().map(|(_, array)| &*array.bytes);
        write_parts_atomically(path, [&length[..], &header].into_iter().chain(contents))
    }

    /// Reads and verifies a file. No size that the file merely claims is ever allocated.
    pub fn read(path: &Path) -> Result<Self, ArchiveError> {
        check_header_length(path)?;
        let bytes = fs::read(path)?;

        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(malformed)?;
        let envelope = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
        let envelope: Envelope =
            serde_json::from_str(envelope.ok_or(ArchiveError::Foreign)?).map_err(malformed)?;
        if envelope.format != FORMAT_VERSION {
            return Err(ArchiveError::Version(envelope.format));
        }

        let archive = Self { bytes, description: envelope.description };
        let is_whole = checksum(&archive.description, &archive.state()) == envelope.checksum;
        if is_whole { Ok(archive) } else { Err(ArchiveError::Checksum) }
    }

    /// The text that was stored with the state.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The file's length in bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The stored arrays, which borrow the file's bytes.
    pub fn state(&self) -> State<'_> {
        let tensors =
            SafeTensors::deserialize(&self.bytes).expect("the header was parsed on reading");
        let mut state = State::default();
        for (name, view) in tensors.tensors() {
            state.insert(
                name,
                Array {
                    dtype: view.dtype(),
                    shape: view.shape().to_vec(),
                    bytes: view.data().into(),
                },
            );
        }
        state
    }
}

/// The safetensors header for arrays in this order. The crate's own writers either join the whole
/// file in memory or do not sync it.
fn header(envelope: String, arrays: &[(&String, &Array<'_>)]) -> io::Result<Vec<u8>> {
    let mut end = 0;
    let entries = arrays.iter().map(|&(name, Array { dtype, shape, bytes })| {
        end += bytes.len();
        let data_offsets = (end - bytes.len(), end);
        (name.clone(), TensorInfo { dtype: *dtype, shape: shape.clone(), data_offsets })
    });
    let extras = HashMap::from([(METADATA_KEY.to_owned(), envelope)]);
    let metadata = Metadata::new(Some(extras), entries.collect()).map_err(io::Error::other)?;

    let mut header = serde_json::to_vec(&metadata)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    if header.len() as u64 > MAX_HEADER_BYTES {
        return Err(io::Error::other("the header is too large for a safetensors file"));
    }
    Ok(header)
}

/// Turns away a pipe, or a large file of another kind, without reading it.
fn check_header_length(path: &Path) -> Result<(), ArchiveError> {
    let metadata = fs::metadata(path)?;
    let mut length = [0; 8];
    if !metadata.is_file() || metadata.len() < 8 {
        return Err(malformed("there is no header"));
    }

    File::open(path)?.read_exact(&mut length)?;
    match u64::from_le_bytes(length) {
        length if length <= metadata.len().min(MAX_HEADER_BYTES) => Ok(()),
        length => Err(malformed(format!("its header claims {length} bytes"))),
    }
}

fn malformed(reason: impl ToString) -> ArchiveError {
    ArchiveError::Malformed(reason.to_string())
}

fn checksum(description: &str, state: &State<'_>) -> String {
    let mut hasher = Xxh3::new();
    let mut add = |bytes: &[u8]| {
        hasher.update(&(bytes.len() as u64).to_le_bytes());
        hasher.update(bytes);
    };

    add(description.as_bytes());
    for (name, array) in &state.arrays {
        add(name.as_bytes());
        add(array.dtype.to_string().as_bytes());
        add(&array.shape.iter().flat_map(|&len| (len as u64).to_le_bytes()).collect::<Vec<_>>());
        add(&array.bytes);
    }
    format!("xxh3-128:{:032x}", hasher.digest128())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> State<'static> {
        let (mut state, mut child) = (State::default(), State::default());
        child.put_shaped("weight", &[2, 2], vec![1.0f32, 2.0, 3.0, 4.0]);
        child.put("nothing", Vec::<f64>::new());
        state.put_child("layer", child);
        state.put_one("steps", u64::MAX);
        state.put("flags", vec![1u8, 0, 1]);
        state.put_one("gain", 0.5f32);
        state
    }

    /// The sample's bytes, and a way to load other bytes in their place.
    fn written() -> (Vec<u8>, impl Fn(&[u8]) -> Result<Archive, ArchiveError>) {
        let folder = tempfile::tempdir().unwrap();
        Archive::write(&folder.path().join("file"), "about", &sample()).unwrap();

        (fs::read(folder.path().join("file")).unwrap(), move |bytes: &[u8]| {
            fs::write(folder.path().join("file"), bytes).unwrap();
            Archive::read(&folder.path().join("file"))
        })
    }

    #[test]
    fn a_state_comes_back_as_it_was_written() {
        let (bytes, load) = written();
        let archive = load(&bytes).unwrap();
        assert_eq!((archive.description(), archive.state()), ("about", sample()));

        let state = archive.state();
        let error = state.child("layer").get::<f32>("bias").unwrap_err();
        assert_eq!(error.to_string(), r#"the array "layer.bias" is missing"#);
    }

    #[test]
    fn the_bytes_are_those_that_safetensors_would_write() {
        let (bytes, _) = written();
        let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
        let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
        assert_eq!(bytes, safetensors::serialize(tensors, header.metadata().clone()).unwrap());
    }

    #[test]
    fn any_flipped_bit_is_noticed() {
        let (bytes, load) = written();
        for bit in 0..8 * bytes.len() {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(load(&damaged).is_err(), "bit {bit} went unnoticed");
        }
    }

    #[test]
    fn any_truncation_is_noticed() {
        let (bytes, load) = written();
        assert!((0..bytes.len()).all(|len| load(&bytes[..len]).is_err()));
    }

    #[test]
    fn an_enormous_header_is_refused_unread() {
        let (mut bytes, load) = written();
        bytes[..8].copy_from_slice(&(1u64 << 60).to_le_bytes());
        assert!(
            load(&bytes).err().unwrap().to_string().contains("claims 1152921504606846976 bytes")
        );
    }

    #[test]
    fn a_later_format_asks_for_an_upgrade() {
        let (mut bytes, load) = written();
        let marker = br#"format\":"#;
        let version =
            bytes.windows(marker.len()).position(|window| window == marker).unwrap() + marker.len();
        bytes[version] = b'9';
        assert!(matches!(load(&bytes), Err(ArchiveError::Version(9))));
    }
}
