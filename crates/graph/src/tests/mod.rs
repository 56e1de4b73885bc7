//! Tests that run on every SIMD level, the emulated ones included, and on a GPU.

mod accuracy;
mod harness;
mod kernels;
mod operations;
mod reference;
mod sequences;
