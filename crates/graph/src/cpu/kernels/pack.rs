//! Other layouts of a matrix of weights, for the kernels that cannot read it in place.

use std::cell::Cell;

use pulp::Simd;

use super::bfloat16::Paired;
use super::linear::Matrix;
use super::{Multiplier, transpose};
use crate::cpu::memory::MAX_LANES;

/// From `[input][output]` to `[column][input]` vectors, where a column is one vector of outputs.
pub fn by_columns<S: Simd>(simd: S, weight: Matrix, out: &mut [f32]) {
    let (vectors, out) = (S::as_simd_f32s(weight.values).0, S::as_mut_simd_f32s(out).0);
    let columns = weight.width / S::F32_LANES;
    vectorized!(simd, {
        for (column, out) in out.chunks_mut(out.len() / columns).enumerate() {
            for (out, row) in out.iter_mut().zip(vectors.chunks(columns)) {
                *out = row[column];
            }
        }
    })
}

/// The same from `[output][input]`. `out` has room for whole vectors of inputs.
pub fn transposed_by_columns<S: Simd>(simd: S, weight: Matrix, out: &mut [f32]) {
    let out = Cell::from_mut(S::as_mut_simd_f32s(out).0).as_slice_of_cells();
    vectorized!(simd, {
        let (lanes, inputs) = (S::F32_LANES, weight.width);
        let columns = out.chunks(inputs.next_multiple_of(MAX_LANES));
        for (rows, out) in weight.values.chunks(lanes * inputs).zip(columns) {
            for first in (0..inputs).step_by(lanes) {
                let mut square = [simd.splat_f32s(0.0); MAX_LANES];
                for (line, row) in square.iter_mut().zip(rows.chunks(inputs)) {
                    *line = simd.partial_load_f32s(&row[first..]);
                }
                let square = Cell::from_mut(&mut square[..]).as_slice_of_cells();
                transpose::square::<S>(square, &out[first..]);
            }
        }
    })
}

/// Pairs each even element of a row with the next.
pub fn pair_elements<S: Simd>(paired: Paired<S>, weight: Matrix, out: &mut [f32]) {
    let (vectors, out) = (S::as_simd_f32s(weight.values).0, S::as_mut_simd_f32s(out).0);
    paired.enabled(
        #[inline(always)]
        || {
            for (out, &[first, second]) in out.iter_mut().zip(vectors.as_chunks().0) {
                *out = paired.narrow(first, second);
            }
        },
    );
}

/// Pairs each even row with the next.
pub fn pair_rows<S: Simd>(paired: Paired<S>, weight: Matrix, out: &mut [f32]) {
    let (vectors, out) = (S::as_simd_f32s(weight.values).0, S::as_mut_simd_f32s(out).0);
    let width = weight.width / S::F32_LANES;
    paired.enabled(
        #[inline(always)]
        || {
            for (out, rows) in out.chunks_mut(width).zip(vectors.chunks(2 * width)) {
                for ((out, &first), &second) in out.iter_mut().zip(rows).zip(&rows[width..]) {
                    *out = paired.interleave(first, second);
                }
            }
        },
    );
}
