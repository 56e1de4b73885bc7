//! The executor's buffers.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};

use crate::{Column, Element, Values};

/// The floats in the widest vector. Shared values are padded to it, so kernels meet no remainder.
pub const MAX_LANES: usize = 16;

pub fn padded(len: usize) -> usize {
    len.next_multiple_of(MAX_LANES)
}

/// The most chunks that [`chunk_len`] cuts a buffer into.
pub const MAX_CHUNKS: usize = 16;

/// The floats in each thread's share of a loop over `len`. A short loop stays whole, because
/// sharing it would cost what it saves.
pub fn chunk_len(len: usize) -> usize {
    const WORTH_SHARING: usize = 1 << 16;
    if len < WORTH_SHARING { WORTH_SHARING } else { padded(len.div_ceil(MAX_CHUNKS)) }
}

/// Floats aligned for any vector.
pub struct Buffer(Vec<Line>);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; MAX_LANES]);

impl Buffer {
    pub fn zeros(len: usize) -> Self {
        Self(bytemuck::zeroed_vec(len.div_ceil(MAX_LANES)))
    }

    /// The buffer as cells, through which a kernel may write over its own input.
    pub fn cells<T: Pod>(&mut self) -> &[Cell<T>] {
        Cell::from_mut(bytemuck::cast_slice_mut(&mut self.0)).as_slice_of_cells()
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// A column's rows. Floats are relaxed atomics, which cost nothing and let threads fill them.
pub enum Table {
    U8(Vec<u8>),
    F32(Vec<AtomicU32>),
}

impl Table {
    pub fn zeros(column: &Column) -> Self {
        let len = column.rows * column.shape.size();
        match column.element {
            Element::U8 => Self::U8(vec![0; len]),
            Element::F32 => Self::F32((0..len).map(|_| AtomicU32::new(0)).collect()),
        }
    }

    pub fn bytes(column: &Column) -> u128 {
        let element = match column.element {
            Element::U8 => 1,
            Element::F32 => 4,
        };
        element * column.rows as u128 * column.shape.size() as u128
    }

    pub fn floats(&self) -> &[AtomicU32] {
        match self {
            Self::F32(floats) => floats,
            Self::U8(_) => panic!("this column holds bytes, not floats"),
        }
    }

    pub fn read(&self, start: usize, values: &mut [f32]) {
        let stored = &self.floats()[start..][..values.len()];
        for (value, stored) in values.iter_mut().zip(stored) {
            *value = f32::from_bits(stored.load(Relaxed));
        }
    }

    pub fn write(&mut self, first_row: usize, width: usize, values: Values<'_>) {
        let span = |len: usize| {
            assert!(len.is_multiple_of(width), "write whole rows");
            first_row * width..first_row * width + len
        };

        match (self, values) {
            (Self::U8(stored), Values::U8(values)) => {
                stored[span(values.len())].copy_from_slice(values)
            }
            (Self::F32(stored), Values::F32(values)) => {
                for (stored, value) in stored[span(values.len())].iter_mut().zip(values) {
                    *stored.get_mut() = value.to_bits();
                }
            }
            _ => panic!("the values' element type is not the column's"),
        }
    }
}
