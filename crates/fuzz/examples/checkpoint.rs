//! Hands libFuzzer's inputs to the checkpoint reader.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rollick_fuzz::checkpoint(input));
