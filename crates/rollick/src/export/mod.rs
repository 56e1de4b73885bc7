//! The whole observation-to-action function, written out from the acting graph.

mod interface;
mod operations;
mod proto;

pub use interface::onnx;
