//! Writing exports to files.

use std::path::Path;

use super::c::c;
use super::onnx::onnx;
use crate::policy::Policy;
use crate::{Result, destination};

impl Policy {
    /// Writes [`Policy::act`] as an ONNX model.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        self.ensure_chosen()?;
        destination::write(path.as_ref(), "an ONNX model", "\x12\x07rollick", &onnx(self)?)
    }

    /// Writes [`Policy::act`] as one C99 file, whose names start with the file's own.
    pub fn export_c(&self, path: impl AsRef<Path>) -> Result<()> {
        self.ensure_chosen()?;
        let path = path.as_ref();
        let source = c(self, &path.file_stem().unwrap_or_default().to_string_lossy());
        destination::write(path, "a C export", "/* A policy from Rollick", source.as_bytes())
    }
}
