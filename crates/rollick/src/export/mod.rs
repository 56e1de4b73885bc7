//! The whole observation-to-action function, written out from the acting graph.

mod c;
mod file;
mod onnx;
mod signature;

pub use c::c;
pub use file::write;
pub use onnx::onnx;
