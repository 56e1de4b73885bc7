//! The whole observation-to-action function, written out from the acting graph.

mod c;
mod onnx;
mod signature;

pub use c::c;
pub use onnx::onnx;
