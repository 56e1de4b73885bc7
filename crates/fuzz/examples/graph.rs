//! Hands libFuzzer's inputs to the reader of stored graphs.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rollick_fuzz::graph(input));
