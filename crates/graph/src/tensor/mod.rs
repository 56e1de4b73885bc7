//! The handle that traced code computes with, and its operations.
//!
//! No operation returns a `Result`. One that fails tells the tape, and gives a placeholder that the
//! others accept, so each of them must cope with operands of any shape.

mod axes;
mod elementwise;
mod handle;
mod image;
mod layers;
mod recurrence;
mod reduction;

pub use handle::Tensor;
