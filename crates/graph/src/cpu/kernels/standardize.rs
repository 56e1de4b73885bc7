//! The core of layer normalisation, on lines of `width` elements.

use pulp::Simd;

use super::Vectors;
use super::vector::Vector;
use crate::Op;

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
            let mut along_y = Vector::splat(simd, 0.0);
            for ((v, x), out) in v.iter().zip(x).zip(out) {
                let y = (Vector::load(simd, x) - centre) * scale;
                along_y = y.mul_add(Vector::load(simd, v), along_y);
                out.set(y.1);
            }

            let (mean, along_y) = (mean(simd, v), along_y / width as f32);
            for (v, out) in v.iter().zip(out) {
                let y = Vector::load(simd, out);
                out.set(((Vector::load(simd, v) - mean - y * along_y) * scale).1);
            }
        }
    })
}

/// The mean, and `1 / σ`.
#[inline(always)]
fn centre_and_scale<S: Simd>(simd: S, line: Vectors<S>) -> (Vector<S>, Vector<S>) {
    let centre = mean(simd, line);
    let mut squares = Vector::splat(simd, 0.0);
    for x in line {
        let deviation = Vector::load(simd, x) - centre;
        squares = deviation.mul_add(deviation, squares);
    }

    let variance = squares / line.len() as f32;
    (centre, Vector::splat(simd, 1.0) / (variance + Op::STANDARDIZE_EPSILON).sqrt())
}

#[inline(always)]
fn mean<S: Simd>(simd: S, line: Vectors<S>) -> Vector<S> {
    let mut total = Vector::splat(simd, 0.0);
    for x in line {
        total = total + Vector::load(simd, x);
    }
    total / line.len() as f32
}
