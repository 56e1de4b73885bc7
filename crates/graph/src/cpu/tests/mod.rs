//! Tests that run on every SIMD level, the emulated ones included.

mod accuracy;
mod harness;
mod operations;
mod reference;
mod sequences;
