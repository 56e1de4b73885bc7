//! Which row lies in each lane of each tile.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::memory::MAX_LANES;
use crate::{NO_ROW, Rows};

/// A run's rows, laid out `[sequence][step]`.
pub struct Batch<'a> {
    rows: Rows<'a>,
    steps: usize,
    pub sequences: usize,
    /// The rows that are not padding.
    pub row_count: usize,
}

impl<'a> Batch<'a> {
    pub fn new(rows: Rows<'a>, max_sequences: usize, steps: usize) -> Self {
        let (row_count, sequences) = (rows.count(max_sequences, steps), rows.len() / steps);
        Self { rows, steps, sequences, row_count }
    }

    pub fn tiles<S: Simd>(&self, _: S, sequences: Range<usize>) -> Tiles<'_, S> {
        let per_step = sequences.len().div_ceil(S::F32_LANES);
        Tiles {
            batch: self,
            steps: self.longest(&sequences),
            sequences,
            per_step,
            simd: PhantomData,
        }
    }

    /// The rows in the longest of some sequences, and at least one.
    fn longest(&self, sequences: &Range<usize>) -> usize {
        match self.rows {
            Rows::Indices(indices) if self.row_count < indices.len() => {
                let rows = &indices[sequences.start * self.steps..sequences.end * self.steps];
                let len = |rows: &[u32]| rows.partition_point(|&row| row != NO_ROW);
                rows.chunks(self.steps).map(len).fold(1, usize::max)
            }
            _ => self.steps,
        }
    }
}

/// One block of a batch. Its tiles lie `[step][tile]`, with a sequence in each lane.
pub struct Tiles<'a, S> {
    batch: &'a Batch<'a>,
    sequences: Range<usize>,
    /// Steps that are padding in every sequence get no tiles.
    steps: usize,
    pub per_step: usize,
    simd: PhantomData<S>,
}

impl<S: Simd> Tiles<'_, S> {
    #[inline]
    pub fn count(&self) -> usize {
        self.steps * self.per_step
    }

    #[inline]
    pub fn sequences(&self) -> usize {
        self.sequences.len()
    }

    /// The row in each lane of a tile, or its position in the batch. Padding has [`NO_ROW`].
    #[inline(always)]
    pub fn rows(&self, tile: usize, by_position: bool) -> [u32; MAX_LANES] {
        let (step, sequences) = self.locate(tile);
        let (mut rows, stride) = ([NO_ROW; MAX_LANES], self.batch.steps);
        let first = sequences.start * stride + step;

        let lanes = rows[..S::F32_LANES].iter_mut().enumerate().take(sequences.len());
        let positions = lanes.map(|(lane, row)| (first + lane * stride, row));
        match &self.batch.rows {
            Rows::Range(range) => {
                let start = if by_position { 0 } else { range.start };
                positions.for_each(|(position, row)| *row = (start + position) as u32);
            }
            Rows::Indices(indices) if by_position => positions
                .filter(|&(position, _)| indices[position] != NO_ROW)
                .for_each(|(position, row)| *row = position as u32),
            Rows::Indices(indices) => {
                positions.for_each(|(position, row)| *row = indices[position])
            }
        }
        rows
    }

    /// A tile's place among all the batch's, however those are cut into blocks.
    #[inline]
    pub fn number_in_batch(&self, tile: usize) -> usize {
        let (step, sequences) = self.locate(tile);
        sequences.start / S::F32_LANES * self.batch.steps + step
    }

    /// The scattered rows that the next block will gather.
    #[inline]
    pub fn upcoming_rows(&self) -> &[u32] {
        let Rows::Indices(indices) = self.batch.rows else { return &[] };
        let rest = &indices[self.sequences.end * self.batch.steps..];
        &rest[..rest.len().min(self.sequences.len() * self.batch.steps)]
    }

    /// Whether every lane is sure to hold a row.
    #[inline]
    pub fn are_full(&self) -> bool {
        !self.has_short_sequences() && self.sequences.len().is_multiple_of(S::F32_LANES)
    }

    #[inline]
    pub fn may_have_padding(&self, tile: usize) -> bool {
        self.has_short_sequences() || self.locate(tile).1.len() < S::F32_LANES
    }

    #[inline]
    fn has_short_sequences(&self) -> bool {
        self.batch.row_count < self.batch.rows.len()
    }

    /// A tile's step and sequences.
    #[inline]
    fn locate(&self, tile: usize) -> (usize, Range<usize>) {
        // The first step is often the only one, and needs no division.
        let step = if tile < self.per_step { 0 } else { tile / self.per_step };
        let first = self.sequences.start + (tile - step * self.per_step) * S::F32_LANES;
        (step, first..self.sequences.end.min(first + S::F32_LANES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_has_tiles_only_as_far_as_its_longest_sequence() {
        let lens = [2, 3, 0, 0, 5, 1];
        let rows = lens.map(|len| [0, 1, 2, 3, 4].map(|row| if row < len { row } else { NO_ROW }));
        let rows = Rows::Indices(rows.as_flattened());
        let batch = Batch { rows, steps: 5, sequences: 6, row_count: 11 };

        let steps = [0..2, 2..4, 4..6].map(|block| batch.tiles(pulp::Scalar, block).count() / 2);
        assert_eq!(steps, [3, 1, 5]);
    }
}
