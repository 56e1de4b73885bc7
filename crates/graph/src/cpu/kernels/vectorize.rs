//! Enables an instruction set for one kernel.

use pulp::Simd;

/// Compiles `$body` with the instructions of `$simd` enabled. Whatever it calls must be
/// `#[inline(always)]` to share them.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        $crate::cpu::kernels::vectorize::call_once(
            $simd,
            #[inline(always)]
            move || $body,
        )
    };
}

/// The bound makes `body` a plain `FnOnce`. Any other closure is called through a shim, which the
/// compiler may leave out of line, without the instructions and fifty times slower.
#[inline(always)]
pub fn call_once<S: Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}
