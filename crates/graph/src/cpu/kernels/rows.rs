//! Between batched and shared values: repeating over rows, and summing them.

use pulp::Simd;

use super::Vectors;
use super::vector::Vector;

pub fn repeat<S: Simd>(simd: S, values: &[f32], out: Vectors<S>) {
    vectorized!(simd, {
        for (out, &value) in out.iter().zip(values.iter().cycle()) {
            out.set(simd.splat_f32s(value));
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

/// Zeroes all but the first `rows` lanes of each vector.
pub fn keep_first<S: Simd>(simd: S, rows: usize, tile: Vectors<S>) {
    vectorized!(simd, {
        let kept = simd.mask_between_m32s(0, rows as u32).mask();
        for vector in tile {
            vector.set(simd.select_f32s(kept, vector.get(), simd.splat_f32s(0.0)));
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
