//! Between a column's rows and a block's tiles.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pulp::Simd;

use super::Vectors;
use crate::Rows;
use crate::cpu::memory::Table;

/// Copies `rows` of a table, `width` numbers each, into tiles. Lanes beyond them become zero.
pub fn gather<S: Simd>(table: &Table, width: usize, rows: Rows<'_>, out: Vectors<S>) {
    match table {
        Table::U8(bytes) => gather_as::<S, _>(bytes, width, rows, out, |&byte| byte.into()),
        Table::F32(floats) => {
            gather_as::<S, _>(floats, width, rows, out, |x| f32::from_bits(x.load(Relaxed)))
        }
    }
}

fn gather_as<S: Simd, T>(
    table: &[T],
    width: usize,
    rows: Rows<'_>,
    out: Vectors<S>,
    float: impl Fn(&T) -> f32,
) {
    let out = floats::<S>(out);
    if !rows.len().is_multiple_of(S::F32_LANES) {
        out[out.len() - width * S::F32_LANES..].iter().for_each(|cell| cell.set(0.0));
    }

    for position in 0..rows.len() {
        let first = first_float::<S>(position, width);
        for (element, value) in table[rows.at(position) * width..][..width].iter().enumerate() {
            out[first + element * S::F32_LANES].set(float(value));
        }
    }
}

/// Copies tiles into `rows` of a table, `width` floats each.
pub fn scatter<S: Simd>(x: Vectors<S>, width: usize, rows: Rows<'_>, table: &[AtomicU32]) {
    let x = floats::<S>(x);
    for position in 0..rows.len() {
        let first = first_float::<S>(position, width);
        for (element, value) in table[rows.at(position) * width..][..width].iter().enumerate() {
            value.store(x[first + element * S::F32_LANES].get().to_bits(), Relaxed);
        }
    }
}

/// Where the row at `position` of a block starts, in floats.
#[inline(always)]
fn first_float<S: Simd>(position: usize, width: usize) -> usize {
    let (tile, lane) = (position / S::F32_LANES, position % S::F32_LANES);
    tile * width * S::F32_LANES + lane
}

/// The same memory, float by float.
#[inline(always)]
pub fn floats<S: Simd>(vectors: Vectors<'_, S>) -> &[Cell<f32>] {
    // SAFETY: a vector is `F32_LANES` plain floats, and both views share mutably through cells.
    unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * S::F32_LANES) }
}
