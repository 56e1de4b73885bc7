//! Transcendental functions on vectors, each within a few units in the last place. For
//! `sin`, `cos` and `erf`, those are the units of 1.
//!
//! The coefficients for `tanh` and `exp` are minimax fits of the relative error.

use std::f32::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

use pulp::Simd;

use super::vector::Vector;

/// ln 2 in two parts, the first short enough that its product with an exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = -2.121_944_4e-4;
/// π in three parts, for the same reason.
const PI_PARTS: [f32; 3] = [201.0 / 64.0, 2_029.0 / 2_097_152.0, 1.509_958e-7];
/// From here on floats are whole numbers, whose low bits count in ones.
const TWO_TO_23: f32 = 8_388_608.0;
const MANTISSA_BITS: u32 = 23;

#[inline(always)]
pub fn tanh<S: Simd>(x: Vector<S>) -> Vector<S> {
    // Beyond |x| = 9 the ratio is frozen, so the result passes 1 and is clamped.
    let square = (x * x).at_most(81.0);
    let above =
        polynomial(square, [1.0, 0.133_839_71, 3.498_984_5e-3, 2.066_106_8e-5, 1.341_954_55e-8]);
    let below =
        polynomial(square, [1.0, 0.467_172_92, 2.589_016_2e-2, 3.291_019_2e-4, 7.804_617_3e-7]);
    (x * above / below).at_most(1.0).at_least(-1.0)
}

/// A gradient `g`, passed back through a tanh whose result was `y`.
#[inline(always)]
pub fn tanh_back<S: Simd>(g: Vector<S>, y: Vector<S>) -> Vector<S> {
    g * (-y).mul_add(y, 1.0)
}

#[inline(always)]
pub fn relu_back<S: Simd>(g: Vector<S>, y: Vector<S>) -> Vector<S> {
    y.greater(0.0).select(g, 0.0)
}

#[inline(always)]
pub fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    let x = x.at_most(89.0).at_least(-104.0);
    let exponent = round_small(x * LOG2_E);
    let rest = exponent.mul_add(-LN_2_LOW, exponent.mul_add(-LN_2_HIGH, x));
    let series =
        [1.0, 1.0, 0.499_999_94, 0.166_665_21, 4.166_839e-2, 8.368_717_5e-3, 1.381_460_9e-3];

    // Two factors, so that overflow and underflow happen in the multiplication.
    let half = round_small(exponent * 0.5);
    polynomial(rest, series) * power_of_two(half) * power_of_two(exponent - half)
}

#[inline(always)]
pub fn log<S: Simd>(x: Vector<S>) -> Vector<S> {
    let simd = x.0;
    let is_subnormal = x.less(f32::MIN_POSITIVE);
    let normal = is_subnormal.select(x * TWO_TO_23, x);

    // Split x into 2^exponent times a mantissa from √½ to √2.
    let offset = simd.splat_u32s(1f32.to_bits() - FRAC_1_SQRT_2.to_bits());
    let shifted = simd.add_u32s(normal.to_bits(), offset);
    let biased = simd.wrapping_dyn_shr_u32s(shifted, simd.splat_u32s(MANTISSA_BITS));
    let biased =
        Vector::from_bits(simd, simd.or_u32s(biased, simd.splat_u32s(TWO_TO_23.to_bits())));
    let exponent = biased - is_subnormal.select(TWO_TO_23 + 150.0, TWO_TO_23 + 127.0);
    let fraction = simd.and_u32s(shifted, simd.splat_u32s((1 << MANTISSA_BITS) - 1));
    let mantissa =
        Vector::from_bits(simd, simd.add_u32s(fraction, simd.splat_u32s(FRAC_1_SQRT_2.to_bits())));

    // ln m = 2 atanh s, with s = (m − 1) / (m + 1).
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let of_mantissa = s * polynomial(s * s, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]);
    let result = exponent.mul_add(LN_2_HIGH, exponent.mul_add(LN_2_LOW, of_mantissa));

    let out_of_domain = x.equal(0.0).select(f32::NEG_INFINITY, f32::NAN);
    x.greater(0.0).select(x.less(f32::INFINITY).select(result, x), out_of_domain)
}

#[inline(always)]
pub fn sigmoid<S: Simd>(x: Vector<S>) -> Vector<S> {
    let small = exp(-x.abs());
    x.less(0.0).select(small, 1.0) / (small + 1.0)
}

#[inline(always)]
pub fn softplus<S: Simd>(x: Vector<S>) -> Vector<S> {
    let small = exp(-x.abs());
    let sum = small + 1.0;
    // The last term restores what rounding `sum` lost of `small`.
    x.at_least(0.0) + (log(sum) + (small - (sum - 1.0)) / sum)
}

#[inline(always)]
pub fn sin<S: Simd>(x: Vector<S>) -> Vector<S> {
    shifted_sin(x, 0.0)
}

#[inline(always)]
pub fn cos<S: Simd>(x: Vector<S>) -> Vector<S> {
    shifted_sin(x, 0.5)
}

/// `sin(x + shift π)`, by Taylor's series around the nearest multiple of π.
#[inline(always)]
fn shifted_sin<S: Simd>(x: Vector<S>, shift: f32) -> Vector<S> {
    let multiple = round(x.mul_add(FRAC_1_PI, shift));
    let mut rest = x;
    for part in PI_PARTS {
        rest = (multiple - shift).mul_add(-part, rest);
    }

    // The bounds hold the series together where x is too large to be reduced.
    let rest = rest.at_most(2.0).at_least(-2.0);
    let series =
        [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5_040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0];
    let (sine, half) = (rest * polynomial(rest * rest, series), multiple * 0.5);
    round(half).equal(half).select(sine, -sine)
}

/// Abramowitz and Stegun's 7.1.26, and near zero Taylor's series.
#[inline(always)]
pub fn erf<S: Simd>(x: Vector<S>) -> Vector<S> {
    let t = Vector::splat(x.0, 1.0) / x.abs().mul_add(0.327_591_1, 1.0);
    let fit = [0.254_829_6, -0.284_496_72, 1.421_413_8, -1.453_152_1, 1.061_405_4];
    let far = (-t * polynomial(t, fit)).mul_add(exp(-x * x), 1.0);
    let near = x * FRAC_2_SQRT_PI * polynomial(x * x, [1.0, -1.0 / 3.0, 1.0 / 10.0, -1.0 / 42.0]);
    x.abs().less(0.25).select(near, x.less(0.0).select(-far, far))
}

#[inline(always)]
pub fn round<S: Simd>(x: Vector<S>) -> Vector<S> {
    let shift = x.less(0.0).select(-TWO_TO_23, TWO_TO_23);
    x.abs().less(TWO_TO_23).select(x + shift - shift, x)
}

/// The nearest integer, for |x| < 2²².
#[inline(always)]
fn round_small<S: Simd>(x: Vector<S>) -> Vector<S> {
    x + 1.5 * TWO_TO_23 - 1.5 * TWO_TO_23
}

/// 2ⁿ for a whole n from −126 to 127.
#[inline(always)]
fn power_of_two<S: Simd>(n: Vector<S>) -> Vector<S> {
    let simd = n.0;
    let biased = (n + (TWO_TO_23 + 127.0)).to_bits();
    Vector::from_bits(simd, simd.wrapping_dyn_shl_u32s(biased, simd.splat_u32s(MANTISSA_BITS)))
}

/// Horner's rule; the constant term comes first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Vector<S>, coefficients: [f32; N]) -> Vector<S> {
    let mut total = Vector::splat(x.0, coefficients[N - 1]);
    for index in (0..N - 1).rev() {
        total = total.mul_add(x, coefficients[index]);
    }
    total
}
