//! Between batched and shared values: repeating over rows, and summing them.

use pulp::Simd;

use super::vector::Vector;
use super::{Lines, Vectors};
use crate::cpu::batch::Tiles;

/// Fills `out` with `values`, over and over.
pub fn repeat<S: Simd>(simd: S, values: &[f32], out: Vectors<S>) {
    vectorized!(simd, {
        if let &[value] = values {
            for out in out {
                out.set(simd.splat_f32s(value));
            }
        } else {
            for out in out.chunks(values.len()) {
                for (out, &value) in out.iter().zip(values) {
                    out.set(simd.splat_f32s(value));
                }
            }
        }
    })
}

/// Adds every row of `x` to `totals`.
pub fn sum<S: Simd>(simd: S, x: Vectors<S>, totals: &mut [f32]) {
    let width = totals.len();
    vectorized!(simd, {
        for (element, total) in totals.iter_mut().enumerate() {
            let mut partial = Vector(simd, x[element].get());
            let mut index = element + width;
            while let Some(next) = x.get(index) {
                partial = partial + Vector(simd, next.get());
                index += width;
            }
            *total += partial.sum();
        }
    })
}

/// Puts `value` in each lane of `x` that holds no row.
pub fn fill_padding<S: Simd>(simd: S, tiles: &Tiles<S>, x: Lines<S>, value: f32) {
    vectorized!(simd, {
        for tile in (0..tiles.count()).filter(|&tile| tiles.may_have_padding(tile)) {
            let mut is_row = Vector::splat(simd, 0.0);
            tiles.rows(tile, false).for_each(|(lane, _)| is_row.lanes_mut()[lane] = 1.0);

            let is_padding = is_row.equal(0.0);
            for vector in x.line(tile) {
                vector.set(is_padding.select(value, Vector(simd, vector.get())).1);
            }
        }
    })
}

/// Adds one padded buffer to another.
pub fn add<S: Simd>(simd: S, totals: &mut [f32], part: &[f32]) {
    vectorized!(simd, {
        for (total, part) in S::as_mut_simd_f32s(totals).0.iter_mut().zip(S::as_simd_f32s(part).0) {
            *total = simd.add_f32s(*total, *part);
        }
    })
}
