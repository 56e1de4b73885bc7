//! Prints the multiply-adds a second that this machine reaches with nothing to load or store.
//!
//! `cargo run --release -p rollick-graph --example peak -- THREADS`

use std::hint::black_box;
use std::thread;
use std::time::Instant;

use pulp::{Arch, Simd, WithSimd};

/// Enough independent sums to hide the multipliers' latency.
const SUMS: usize = 12;
const ROUNDS: usize = 100_000_000;

/// Returns how many multiply-adds it made.
struct Spin;

impl WithSimd for Spin {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let half = black_box(simd.splat_f32s(0.5));
        let mut sums = black_box([half; SUMS]);
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(half, half, *sum);
            }
        }
        black_box(sums);
        ROUNDS * SUMS * S::F32_LANES
    }
}

fn main() {
    let threads = std::env::args().nth(1).map_or(1, |text| text.parse().expect("a thread count"));
    let started = Instant::now();
    let spinners: Vec<_> =
        (0..threads).map(|_| thread::spawn(|| Arch::new().dispatch(Spin))).collect();
    let total: usize = spinners.into_iter().map(|each| each.join().expect("no panic")).sum();
    println!("{}", total as f64 / started.elapsed().as_secs_f64());
}
