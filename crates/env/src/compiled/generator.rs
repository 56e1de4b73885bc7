//! A copy's random stream, as compiled code draws from it.

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_state::Random;

/// `rollick_rng`, followed by the stream that its functions read.
#[repr(C)]
pub struct Generator<'a> {
    random: extern "C" fn(&mut Generator<'_>) -> f64,
    normal: extern "C" fn(&mut Generator<'_>) -> f64,
    integers: extern "C" fn(&mut Generator<'_>, u64) -> u64,
    stream: &'a mut Random,
}

impl<'a> Generator<'a> {
    pub(super) fn new(stream: &'a mut Random) -> Self {
        Self { random, normal, integers, stream }
    }

    /// The addresses of `random`, `normal` and `integers`, for a compiler that calls them directly.
    pub fn addresses() -> [usize; 3] {
        [random as *const (), normal as _, integers as _].map(|function| function as usize)
    }
}

extern "C" fn random(generator: &mut Generator<'_>) -> f64 {
    generator.stream.random()
}

extern "C" fn normal(generator: &mut Generator<'_>) -> f64 {
    generator.stream.sample(StandardNormal)
}

extern "C" fn integers(generator: &mut Generator<'_>, count: u64) -> u64 {
    generator.stream.random_range(0..count.max(1))
}
