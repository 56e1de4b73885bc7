//! A policy as an ONNX model.

mod interface;
mod operations;
mod proto;

pub use interface::onnx;
