//! Tests that run on every SIMD level, the emulated ones included.

mod accuracy;
mod operations;
mod reference;
