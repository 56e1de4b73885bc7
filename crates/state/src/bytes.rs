//! An array's bytes, in memory or still in their file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use xxhash_rust::xxh3::Xxh3;

const CHUNK: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Bytes<'a> {
    InMemory(Cow<'a, [u8]>),
    InFile(Extent),
}

/// A stretch of an open file, with the hash by which a later reading notices a change.
#[derive(Clone, Debug)]
pub(crate) struct Extent {
    file: Arc<Mutex<File>>,
    span: Range<usize>,
    hash: u128,
}

impl Bytes<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::InMemory(bytes) => bytes.len(),
            Self::InFile(extent) => extent.span.len(),
        }
    }

    pub fn borrowed(&self) -> Bytes<'_> {
        match self {
            Self::InMemory(bytes) => Bytes::InMemory(Cow::Borrowed(bytes)),
            Self::InFile(extent) => Bytes::InFile(extent.clone()),
        }
    }

    pub fn into_owned(self) -> Bytes<'static> {
        match self {
            Self::InMemory(bytes) => Bytes::InMemory(bytes.into_owned().into()),
            Self::InFile(extent) => Bytes::InFile(extent),
        }
    }

    /// Hands the bytes to `take`, a piece at a time.
    pub fn stream(&self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::InMemory(bytes) => take(bytes),
            Self::InFile(extent) if extent.stream(take)? == extent.hash => Ok(()),
            Self::InFile(_) => Err(io::Error::other("the loaded file has changed on disk")),
        }
    }
}

impl Extent {
    /// Reads the stretch once, through `take`.
    pub fn new(
        file: &Arc<Mutex<File>>,
        span: Range<usize>,
        take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<Self> {
        let extent = Self { file: Arc::clone(file), span, hash: 0 };
        Ok(Self { hash: extent.stream(take)?, ..extent })
    }

    /// Returns the hash of what was read.
    fn stream(&self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<u128> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.span.start as u64))?;

        let (mut buffer, mut hasher) = ([0; CHUNK], Xxh3::new());
        for start in self.span.clone().step_by(CHUNK) {
            let chunk = &mut buffer[..CHUNK.min(self.span.end - start)];
            file.read_exact(chunk)?;
            hasher.update(chunk);
            take(chunk)?;
        }
        Ok(hasher.digest128())
    }
}

impl PartialEq for Extent {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}
