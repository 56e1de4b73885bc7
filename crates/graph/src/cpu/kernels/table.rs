//! Between a column's rows and a block's tiles.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pulp::Simd;

use super::vector::Vector;
use super::{Vectors, transpose};
use crate::Column;
use crate::cpu::batch::Tiles;
use crate::cpu::memory::{MAX_LANES, Table};

/// Copies a block's rows of a column into tiles. Padding becomes zero.
pub fn gather<S: Simd>(simd: S, column: &Column, table: &Table, tiles: &Tiles<S>, out: Vectors<S>) {
    match table {
        Table::U8(bytes) => gather_as(simd, column, bytes, tiles, out, |&byte| byte.into()),
        Table::F32(floats) => {
            gather_as(simd, column, floats, tiles, out, |x| f32::from_bits(x.load(Relaxed)))
        }
    }
}

fn gather_as<S: Simd, T>(
    simd: S,
    column: &Column,
    table: &[T],
    tiles: &Tiles<S>,
    out: Vectors<S>,
    float: impl Fn(&T) -> f32,
) {
    let width = column.shape.size();
    vectorized!(simd, {
        let (lanes, zero) = (S::F32_LANES, Vector::splat(simd, 0.0));
        let in_squares = width / lanes * lanes;

        for (tile, out) in out.chunks(width).enumerate() {
            let mut rows: [&[T]; MAX_LANES] = [&[]; MAX_LANES];
            tiles.rows(tile, column.by_position).for_each(|(lane, row)| {
                rows[lane] = &table[row * width..][..width];
            });
            let rows = &rows[..lanes];

            // Whole vectors of each row go by way of a square, so `out` is written once, in order.
            for first in (0..in_squares).step_by(lanes) {
                let mut square = [zero.1; MAX_LANES];
                for (line, row) in square.iter_mut().zip(rows) {
                    if let Some(values) = row.get(first..first + lanes) {
                        let mut vector = zero;
                        for (element, value) in vector.lanes_mut().iter_mut().zip(values) {
                            *element = float(value);
                        }
                        *line = vector.1;
                    }
                }
                transpose::square::<S>(
                    Cell::from_mut(&mut square[..]).as_slice_of_cells(),
                    &out[first..],
                );
            }

            for element in in_squares..width {
                for (lane, row) in floats::<S>(&out[element..=element]).iter().zip(rows) {
                    lane.set(row.get(element).map_or(0.0, &float));
                }
            }
        }
    })
}

/// Copies tiles into a block's rows of a column.
pub fn scatter<S: Simd>(x: Vectors<S>, tiles: &Tiles<S>, column: &Column, table: &[AtomicU32]) {
    let width = column.shape.size();
    for (tile, x) in x.chunks(width).enumerate() {
        for (lane, row) in tiles.rows(tile, column.by_position) {
            let values = &table[row * width..][..width];
            for (vector, value) in floats::<S>(x).chunks_exact(S::F32_LANES).zip(values) {
                value.store(vector[lane].get().to_bits(), Relaxed);
            }
        }
    }
}

/// The same memory, float by float.
#[inline(always)]
pub fn floats<S: Simd>(vectors: Vectors<'_, S>) -> &[Cell<f32>] {
    // SAFETY: a vector is `F32_LANES` plain floats, and both views share mutably through cells.
    unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * S::F32_LANES) }
}
