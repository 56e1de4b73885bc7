//! Products in bfloat16, with AVX-512's instruction that multiplies two pairs in each lane.
//!
//! A pair of bfloat16s takes the place of one float. So a product of paired operands is an ordinary
//! one of half the steps, and the kernels need no other change. Sums stay in single precision.
#![allow(unsafe_code)]

use pulp::Simd;

use super::{Lines, Multiplier, Vectors};

/// Proof that the processor has the instructions, and that a vector has 16 lanes.
#[derive(Clone, Copy)]
pub struct Paired<S>(S);

pub fn is_supported() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bf16") && pulp::x86::V4::is_available();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

impl<S: Simd> Multiplier<S> for Paired<S> {
    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn enabled(self, body: impl FnOnce()) {
        if S::F32_LANES == 16 {
            // SAFETY: `new` has checked the processor.
            unsafe { instructions::enabled(body) }
        }
    }

    /// `sum + a₀ b₀ + a₁ b₁` in each lane.
    #[inline(always)]
    fn mul_add(self, a: S::f32s, b: S::f32s, sum: S::f32s) -> S::f32s {
        // SAFETY: as above.
        unsafe { instructions::mul_add(a, b, sum) }
    }
}

impl<S: Simd> Paired<S> {
    pub fn new(simd: S) -> Self {
        assert!(S::F32_LANES == 16 && is_supported(), "bfloat16 was planned without the means");
        Self(simd)
    }

    /// Pairs each lane of `first` with the same one of `second`.
    #[inline(always)]
    pub fn interleave(self, first: S::f32s, second: S::f32s) -> S::f32s {
        // SAFETY: as above.
        unsafe { instructions::interleave(instructions::narrow(first, second)) }
    }

    /// Pairs each even lane with the next, through `first` and then `second`.
    #[inline(always)]
    pub fn narrow(self, first: S::f32s, second: S::f32s) -> S::f32s {
        // SAFETY: as above.
        unsafe { instructions::narrow(first, second) }
    }

    /// Pairs each even element of `x` with the next, at the start of `out`.
    pub fn elements<'a>(self, x: Vectors<S>, out: Vectors<'a, S>) -> Vectors<'a, S> {
        let out = &out[..x.len() / 2];
        self.enabled(
            #[inline(always)]
            || {
                for ([first, second], out) in x.as_chunks().0.iter().zip(out) {
                    out.set(self.interleave(first.get(), second.get()));
                }
            },
        );
        out
    }

    /// Pairs each even tile of `x` with the next, or with zeros, at the start of `out`.
    pub fn tiles<'a>(self, x: Lines<S>, out: Vectors<'a, S>) -> Vectors<'a, S> {
        let out = &out[..x.count.div_ceil(2) * x.width];
        self.enabled(
            #[inline(always)]
            || {
                for (both, out) in x.vectors.chunks(2 * x.width).zip(out.chunks(x.width)) {
                    let (firsts, seconds) = both.split_at(x.width);
                    for (element, (first, out)) in firsts.iter().zip(out).enumerate() {
                        let second = match seconds.get(element) {
                            Some(second) => second.get(),
                            None => self.0.splat_f32s(0.0),
                        };
                        out.set(self.interleave(first.get(), second));
                    }
                }
            },
        );
        out
    }
}

/// Every function needs the processor's support, and vectors of 64 bytes.
#[cfg(target_arch = "x86_64")]
mod instructions {
    use std::arch::x86_64::*;
    use std::mem::transmute_copy as cast;

    /// Each of the first 16 halves, followed by the one that lies 16 later.
    const INTERLEAVED: [u16; 32] = {
        let (mut order, mut half) = ([0; 32], 0);
        while half < 32 {
            order[half as usize] = half / 2 + half % 2 * 16;
            half += 1;
        }
        order
    };

    #[target_feature(
        enable = "avx512bf16,avx512bw,avx512cd,avx512dq,avx512vl,avx2,fma,bmi1,bmi2,lzcnt,popcnt"
    )]
    pub unsafe fn enabled(body: impl FnOnce()) {
        body();
    }

    #[inline(always)]
    pub unsafe fn mul_add<V>(a: V, b: V, sum: V) -> V {
        // SAFETY: the module's conditions.
        unsafe { cast(&_mm512_dpbf16_ps(cast(&sum), cast(&a), cast(&b))) }
    }

    #[inline(always)]
    pub unsafe fn narrow<V>(first: V, second: V) -> V {
        // SAFETY: the module's conditions.
        unsafe { cast(&_mm512_cvtne2ps_pbh(cast(&second), cast(&first))) }
    }

    #[inline(always)]
    pub unsafe fn interleave<V>(halves: V) -> V {
        // SAFETY: the module's conditions.
        unsafe { cast(&_mm512_permutexvar_epi16(cast(&INTERLEAVED), cast(&halves))) }
    }
}

/// No [`Paired`] can be made here.
#[cfg(not(target_arch = "x86_64"))]
mod instructions {
    pub unsafe fn enabled(_: impl FnOnce()) {}

    pub unsafe fn mul_add<V>(_: V, _: V, sum: V) -> V {
        sum
    }

    pub unsafe fn narrow<V>(first: V, _: V) -> V {
        first
    }

    pub unsafe fn interleave<V>(halves: V) -> V {
        halves
    }
}
