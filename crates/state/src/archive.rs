//! A state and its description in a safetensors file, with a format version and a checksum.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::State;
use crate::atomic::stream_atomically;
use crate::bytes::{Bytes, Extent};
use crate::tree::Array;

/// The version of the files written here. Every earlier one is read too.
pub const FORMAT_VERSION: u32 = 2;

/// Everything goes under one metadata key, because safetensors orders several keys at random.
const METADATA_KEY: &str = "rollick";
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// The verified contents of a file.
pub struct Archive {
    envelope: Envelope,
    state: State<'static>,
    size: usize,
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
    /// The file is a ZIP archive.
    #[error("it is a ZIP archive")]
    Zip,
    /// The file is some other program's.
    #[error("it is a safetensors file that Rollick did not write")]
    Foreign,
    /// The file comes from a later release.
    #[error(
        "it has format version {0}, and this release reads up to {FORMAT_VERSION}; upgrade Rollick"
    )]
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
        let checksum = Checksum::of(description, state)?.finish();
        let description = description.to_owned();
        let envelope =
            serde_json::to_string(&Envelope { format: FORMAT_VERSION, checksum, description })?;

        // The widest elements go first, which keeps every array aligned.
        let mut arrays: Vec<_> = state.arrays.iter().collect();
        arrays.sort_by_key(|(_, array)| Reverse(array.dtype));

        let header = header(envelope, &arrays)?;
        stream_atomically(path, |file| {
            file.write_all(&(header.len() as u64).to_le_bytes())?;
            file.write_all(&header)?;
            arrays.iter().try_for_each(|(_, array)| array.bytes.stream(|part| file.write_all(part)))
        })
    }

    /// Reads and verifies a file. No size that the file merely claims is ever allocated.
    pub fn read(path: &Path) -> Result<Self, ArchiveError> {
        Self::read_leaving(path, |_, _| false)
    }

    /// Like [`Archive::read`], but the arrays that `is_left` picks by name and bytes stay in the
    /// file until they are copied out, and so never take memory twice.
    pub fn read_leaving(
        path: &Path,
        is_left: impl Fn(&str, usize) -> bool,
    ) -> Result<Self, ArchiveError> {
        let Header { file, size, start, metadata, envelope } = Header::read(path)?;
        if !(1..=FORMAT_VERSION).contains(&envelope.format) {
            return Err(ArchiveError::Version(envelope.format));
        }
        if start.checked_add(metadata.data_len()) != Some(size) {
            return Err(malformed("its length is not the one in its header"));
        }

        let (file, mut state) = (Arc::new(Mutex::new(file)), State::default());
        let mut checksum = Checksum::new(&envelope.description);
        for (name, info) in BTreeMap::from_iter(metadata.tensors()) {
            let TensorInfo { dtype, shape, data_offsets: (first, end) } = info.clone();
            let mut held = (!is_left(&name, end - first)).then(|| Vec::with_capacity(end - first));

            checksum.start_array(&name, dtype, &shape, end - first);
            let extent = Extent::new(&file, start + first..start + end, |chunk| {
                held.iter_mut().for_each(|held| held.extend_from_slice(chunk));
                checksum.add(chunk)
            })?;
            let bytes = held.map_or(Bytes::InFile(extent), |held| Bytes::InMemory(held.into()));
            state.insert(name, Array { dtype, shape, bytes });
        }

        let is_whole = checksum.finish() == envelope.checksum;
        if is_whole { Ok(Self { envelope, state, size }) } else { Err(ArchiveError::Checksum) }
    }

    /// A file's description, from its header alone and so unverified.
    pub fn peek(path: &Path) -> Result<String, ArchiveError> {
        Ok(Header::read(path)?.envelope.description)
    }

    /// The format version that the file was written in.
    pub fn format(&self) -> u32 {
        self.envelope.format
    }

    /// The text that was stored with the state.
    pub fn description(&self) -> &str {
        &self.envelope.description
    }

    /// The file's length in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The stored arrays, borrowed.
    pub fn state(&self) -> State<'_> {
        self.state.below("")
    }
}

/// An open file, and what its header claims.
struct Header {
    file: File,
    size: usize,
    /// Where the arrays begin.
    start: usize,
    metadata: Metadata,
    envelope: Envelope,
}

impl Header {
    /// Turns away a pipe, or a large file of another kind, without reading it.
    fn read(path: &Path) -> Result<Self, ArchiveError> {
        if fs::metadata(path).map(|found| !found.is_file() || found.len() < 8)? {
            return Err(malformed("there is no header"));
        }

        let (mut file, mut length) = (File::open(path)?, [0; 8]);
        let size = file.metadata()?.len();
        file.read_exact(&mut length)?;
        let mut header = match u64::from_le_bytes(length) {
            _ if matches!(length, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]) => {
                return Err(ArchiveError::Zip);
            }
            length if length <= (size - 8).min(MAX_HEADER_BYTES) => vec![0; length as usize],
            length => return Err(malformed(format!("its header claims {length} bytes"))),
        };
        file.read_exact(&mut header)?;

        let metadata: Metadata = serde_json::from_slice(&header).map_err(malformed)?;
        let envelope = metadata.metadata().as_ref().and_then(|extras| extras.get(METADATA_KEY));
        let envelope =
            serde_json::from_str(envelope.ok_or(ArchiveError::Foreign)?).map_err(malformed)?;
        Ok(Self { file, size: size as usize, start: 8 + header.len(), metadata, envelope })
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

fn malformed(reason: impl ToString) -> ArchiveError {
    ArchiveError::Malformed(reason.to_string())
}

impl State<'_> {
    /// A hash of every array's name, type, shape and bytes.
    #[doc(hidden)]
    pub fn checksum(&self) -> io::Result<u64> {
        Ok(Checksum::of("", self)?.0.digest())
    }
}

/// A hash of the description, and then of each array in the order of their names.
struct Checksum(Xxh3);

impl Checksum {
    fn new(description: &str) -> Self {
        let mut checksum = Self(Xxh3::new());
        checksum.add_field(description.as_bytes());
        checksum
    }

    fn of(description: &str, state: &State<'_>) -> io::Result<Self> {
        let mut checksum = Self::new(description);
        for (name, Array { dtype, shape, bytes }) in &state.arrays {
            checksum.start_array(name, *dtype, shape, bytes.len());
            bytes.stream(|chunk| checksum.add(chunk))?;
        }
        Ok(checksum)
    }

    /// The array's `len` bytes follow through [`Checksum::add`].
    fn start_array(&mut self, name: &str, dtype: Dtype, shape: &[usize], len: usize) {
        self.add_field(name.as_bytes());
        self.add_field(dtype.to_string().as_bytes());
        self.add_field(&Vec::from_iter(shape.iter().flat_map(|&len| (len as u64).to_le_bytes())));
        self.0.update(&(len as u64).to_le_bytes());
    }

    fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.update(bytes);
        Ok(())
    }

    fn add_field(&mut self, bytes: &[u8]) {
        self.0.update(&(bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }

    fn finish(&self) -> String {
        format!("xxh3-128:{:032x}", self.0.digest128())
    }
}

#[cfg(test)]
mod tests {
    use safetensors::SafeTensors;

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
    fn an_array_left_in_its_file_is_read_later_unless_the_file_has_changed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Archive::write(file.path(), "", &sample()).unwrap();
        let archive = Archive::read_leaving(file.path(), |name, _| name == "flags").unwrap();
        assert_eq!(archive.state().get::<u8>("flags").unwrap(), [1, 0, 1]);

        let mut bytes = fs::read(file.path()).unwrap();
        *bytes.last_mut().unwrap() = 0;
        fs::write(file.path(), bytes).unwrap();
        let error = archive.state().get::<u8>("flags").unwrap_err();
        assert!(error.to_string().contains("has changed on disk"));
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
