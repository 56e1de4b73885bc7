//! The arithmetic in which a matrix product runs.

use pulp::Simd;

/// How the product kernel multiplies.
pub trait Multiplier<S: Simd>: Copy {
    fn simd(self) -> S;

    /// Runs `body` with the instructions enabled. It must be `#[inline(always)]`.
    fn enabled(self, body: impl FnOnce());

    fn mul_add(self, a: S::f32s, b: S::f32s, sum: S::f32s) -> S::f32s;
}

/// Single precision.
impl<S: Simd> Multiplier<S> for S {
    #[inline(always)]
    fn simd(self) -> S {
        self
    }

    #[inline(always)]
    fn enabled(self, body: impl FnOnce()) {
        self.vectorize(body);
    }

    #[inline(always)]
    fn mul_add(self, a: S::f32s, b: S::f32s, sum: S::f32s) -> S::f32s {
        self.mul_add_e_f32s(a, b, sum)
    }
}
