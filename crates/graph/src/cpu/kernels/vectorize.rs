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

/// Computes a [`Product`](super::product::Product) with the instructions of its multiplier. The
/// kernel is compiled anew at each use, so strides that are constants there cost nothing.
macro_rules! multiply {
    ($multiplier:expr, $product:expr) => {
        $multiplier.enabled(
            #[inline(always)]
            move || $product.compute($multiplier),
        )
    };
}

/// The bound makes `body` a plain `FnOnce`. Any other closure is called through a shim, which the
/// compiler may leave out of line, without the instructions and fifty times slower.
#[inline(always)]
pub fn call_once<S: Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}
