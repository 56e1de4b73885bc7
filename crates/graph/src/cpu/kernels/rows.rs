//! Between batched and shared values: repeating over rows, and summing them.

use std::cell::Cell;

use pulp::Simd;

use super::vector::Vector;
use super::{Lines, Vectors, transpose};
use crate::NO_ROW;
use crate::cpu::batch::Tiles;
use crate::cpu::memory::MAX_LANES;

/// Fills `out` with `values` over and over, leaving out the first `skipped` of that sequence.
pub fn repeat<S: Simd>(simd: S, values: &[f32], skipped: usize, out: Vectors<S>) {
    vectorized!(simd, {
        if let &[value] = values {
            for out in out {
                out.set(simd.splat_f32s(value));
            }
        } else {
            let (mut next, mut rest) = (&values[skipped % values.len()..], out);
            while !rest.is_empty() {
                for (out, &value) in rest.iter().zip(next) {
                    out.set(simd.splat_f32s(value));
                }
                (next, rest) = (values, rest.get(next.len()..).unwrap_or_default());
            }
        }
    })
}

pub fn clear<S: Simd>(simd: S, out: Vectors<S>) {
    repeat(simd, &[0.0], 0, out);
}

/// Adds every row of `x` to `totals`.
pub fn sum<S: Simd>(simd: S, x: Vectors<S>, totals: &mut [f32]) {
    let x = Lines::new(x, totals.len());
    vectorized!(simd, {
        for (group, totals) in totals.chunks_mut(S::F32_LANES).enumerate() {
            let elements = x.part(group * S::F32_LANES, totals.len());
            let one = Vector::splat(simd, 1.0);
            let mut sums = weighted_sums(simd, elements, |_| one);
            totals.iter_mut().zip(sums.lanes_mut()).for_each(|(total, sum)| *total += *sum);
        }
    })
}

/// Lane `e` of the result is the sum, over all rows, of element `e` times the row's weight. `x` has
/// at most a vector's worth of elements.
#[inline(always)]
pub(super) fn weighted_sums<S: Simd>(
    simd: S,
    x: Lines<S>,
    weights: impl Fn(usize) -> Vector<S>,
) -> Vector<S> {
    let (lanes, zero) = (S::F32_LANES, Vector::splat(simd, 0.0));
    if x.width < lanes {
        let mut totals = zero;
        for (element, total) in totals.lanes_mut()[..x.width].iter_mut().enumerate() {
            let mut sum = zero;
            for line in 0..x.count {
                let value = Vector::load(simd, &x.vectors[line * x.stride + element]);
                sum = weights(line).mul_add(value, sum);
            }
            *total = sum.sum();
        }
        return totals;
    }

    let mut sums = [zero.1; MAX_LANES];
    for line in 0..x.count {
        let (weight, values) = (weights(line), &x.vectors[line * x.stride..][..lanes]);
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum = weight.mul_add(Vector::load(simd, value), Vector(simd, *sum)).1;
        }
    }

    // One transposition costs far less than adding up each vector's lanes.
    let (mut square, mut turned) = ([zero.1; MAX_LANES], [zero.1; MAX_LANES]);
    square[..lanes].copy_from_slice(&sums[..lanes]);
    let [from, to] = [&mut square, &mut turned].map(|each| Cell::from_mut(&mut each[..]));
    transpose::square::<S>(from.as_slice_of_cells(), to.as_slice_of_cells());

    let mut totals = zero;
    for &line in &turned[..lanes] {
        totals = totals + Vector(simd, line);
    }
    totals
}

/// Puts `value` in each lane of `x` that holds no row.
pub fn fill_padding<S: Simd>(simd: S, tiles: &Tiles<S>, x: Lines<S>, value: f32) {
    vectorized!(simd, {
        for tile in (0..tiles.count()).filter(|&tile| tiles.may_have_padding(tile)) {
            let mut is_row = Vector::splat(simd, 0.0);
            for (lane, row) in is_row.lanes_mut().iter_mut().zip(tiles.rows(tile, false)) {
                *lane = f32::from(row != NO_ROW);
            }

            let is_padding = is_row.equal(0.0);
            for vector in x.line(tile) {
                vector.set(is_padding.select(value, Vector(simd, vector.get())).1);
            }
        }
    })
}

/// Sets `totals` to the sum, in order, of what each padded buffer holds from `first` on.
pub fn add_up<S: Simd>(simd: S, totals: &mut [f32], buffers: &[&[f32]], first: usize) {
    /// Few enough floats to stay in the first cache while every buffer is added to them.
    const CHUNK: usize = 512;
    vectorized!(simd, {
        for (index, totals) in totals.chunks_mut(CHUNK).enumerate() {
            let start = first + index * CHUNK;
            totals.copy_from_slice(&buffers[0][start..][..totals.len()]);
            for buffer in &buffers[1..] {
                let part = S::as_simd_f32s(&buffer[start..]).0;
                for (total, part) in S::as_mut_simd_f32s(totals).0.iter_mut().zip(part) {
                    *total = simd.add_f32s(*total, *part);
                }
            }
        }
    })
}
