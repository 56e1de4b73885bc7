//! The whole observation-to-action function, written out from the acting graph.

mod c;
mod files;
mod onnx;
mod signature;
