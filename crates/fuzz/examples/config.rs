//! Hands libFuzzer's inputs to the config reader.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rollick_fuzz::config(input));
