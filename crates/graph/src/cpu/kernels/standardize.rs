//! The core of layer normalisation, on lines of `width` elements.

use pulp::Simd;

use super::Vectors;
use super::vector::Vector;
use crate::Op;

/// The sums that run side by side, so that an addition need not wait for the one before.
const SUMS: usize = 4;

/// `y = (x − mean) / σ`
pub fn forward<S: Simd>(simd: S, width: usize, x: Vectors<S>, out: Vectors<S>) {
    vectorized!(simd, {
        for (x, out) in x.chunks(width).zip(out.chunks(width)) {
            let (centre, scale) = centre_and_scale(simd, x);
            for (x, out) in x.iter().zip(out) {
                out.set(((Vector::load(simd, x) - centre) * scale).1);
            }
        }
    })
}

/// `(v − mean(v) − y mean(v y)) / σ`
pub fn back<S: Simd>(simd: S, width: usize, v: Vectors<S>, x: Vectors<S>, out: Vectors<S>) {
    vectorized!(simd, {
        for ((v, x), out) in v.chunks(width).zip(x.chunks(width)).zip(out.chunks(width)) {
            let (centre, scale) = centre_and_scale(simd, x);
            let mean_v = mean(
                simd,
                [v, v],
                #[inline(always)]
                |v, _| v,
            );
            let along_x = mean(
                simd,
                [v, x],
                #[inline(always)]
                |v, x| v * (x - centre),
            ) * scale
                * scale;
            for ((v, x), out) in v.iter().zip(x).zip(out) {
                let (v, x) = (Vector::load(simd, v), Vector::load(simd, x));
                out.set(((v - mean_v - (x - centre) * along_x) * scale).1);
            }
        }
    })
}

/// The mean, and `1 / σ`.
#[inline(always)]
fn centre_and_scale<S: Simd>(simd: S, x: Vectors<S>) -> (Vector<S>, Vector<S>) {
    let centre = mean(
        simd,
        [x, x],
        #[inline(always)]
        |x, _| x,
    );
    let variance = mean(
        simd,
        [x, x],
        #[inline(always)]
        |x, _| (x - centre) * (x - centre),
    );
    (centre, Vector::splat(simd, 1.0) / (variance + Op::STANDARDIZE_EPSILON).sqrt())
}

/// The mean of `term` along two lines.
#[inline(always)]
fn mean<S: Simd>(
    simd: S,
    lines: [Vectors<S>; 2],
    term: impl Fn(Vector<S>, Vector<S>) -> Vector<S>,
) -> Vector<S> {
    let ((a, rest_of_a), (b, rest_of_b)) =
        (lines[0].as_chunks::<SUMS>(), lines[1].as_chunks::<SUMS>());
    let mut sums = [Vector::splat(simd, 0.0); SUMS];
    for (a, b) in a.iter().zip(b) {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum = *sum + term(Vector::load(simd, &a[index]), Vector::load(simd, &b[index]));
        }
    }

    let mut total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (a, b) in rest_of_a.iter().zip(rest_of_b) {
        total = total + term(Vector::load(simd, a), Vector::load(simd, b));
    }
    total / lines[0].len() as f32
}
