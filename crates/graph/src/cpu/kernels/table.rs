//! Between a column's rows and a block's tiles.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pulp::Simd;

use super::vector::{Vector, floats};
use super::{Vectors, transpose};
use crate::cpu::batch::Tiles;
use crate::cpu::memory::{MAX_LANES, Table};
use crate::{Column, NO_ROW};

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

        for tile in 0..tiles.count() {
            let (rows, out) = (tiles.rows(tile, column.by_position), &out[tile * width..]);
            let rows = &rows[..lanes];

            // Whole vectors of each row go by way of a square, so `out` is written once, in order.
            for first in (0..in_squares).step_by(lanes) {
                let mut square = [zero.1; MAX_LANES];
                for (line, &row) in square.iter_mut().zip(rows) {
                    if row != NO_ROW {
                        let values = &table[row as usize * width + first..][..lanes];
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
                for (lane, &row) in floats::<S>(&out[element..=element]).iter().zip(rows) {
                    let value = || float(&table[row as usize * width + element]);
                    lane.set(if row == NO_ROW { 0.0 } else { value() });
                }
            }
        }
    });

    // A table this large has left the cache by the time that a shuffled row is read again.
    const LIKELY_CACHED_BYTES: usize = 1 << 16;
    if size_of_val(table) > LIKELY_CACHED_BYTES && !column.by_position {
        let rows = tiles.upcoming_rows().iter();
        rows.filter_map(|&row| table.get(row as usize * width)).for_each(prefetch);
    }
}

#[inline(always)]
fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch changes no memory.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(value).cast());
    }
    _ = value;
}

/// Copies tiles into a block's rows of a column.
pub fn scatter<S: Simd>(x: Vectors<S>, tiles: &Tiles<S>, column: &Column, table: &[AtomicU32]) {
    let width = column.shape.size();
    for (tile, x) in x.chunks(width).enumerate() {
        let rows = tiles.rows(tile, column.by_position).into_iter().take(S::F32_LANES);
        for (lane, row) in rows.enumerate().filter(|&(_, row)| row != NO_ROW) {
            let values = &table[row as usize * width..][..width];
            for (vector, value) in floats::<S>(x).chunks_exact(S::F32_LANES).zip(values) {
                value.store(vector[lane].get().to_bits(), Relaxed);
            }
        }
    }
}
