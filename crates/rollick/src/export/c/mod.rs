//! A policy as one C99 file that needs only `math.h`, and no heap.

mod interface;
mod kernels;
mod operations;
mod scratch;

pub use interface::c;
