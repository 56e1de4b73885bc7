//! A view of vectors as evenly spaced lines, which may leave gaps or overlap.

use std::ops::Range;

use pulp::Simd;

use super::Vectors;

#[derive(Clone, Copy)]
pub struct Lines<'a, S: Simd> {
    /// Starts with the first line.
    pub vectors: Vectors<'a, S>,
    pub count: usize,
    pub width: usize,
    /// The distance from the start of one line to the start of the next.
    pub stride: usize,
}

impl<'a, S: Simd> Lines<'a, S> {
    /// All of `vectors`, in lines that lie end to end.
    #[inline(always)]
    pub fn new(vectors: Vectors<'a, S>, width: usize) -> Self {
        Self { vectors, count: vectors.len() / width, width, stride: width }
    }

    #[inline(always)]
    pub fn line(self, index: usize) -> Vectors<'a, S> {
        &self.vectors[index * self.stride..][..self.width]
    }

    /// Some of the lines.
    #[inline(always)]
    pub fn only(self, lines: Range<usize>) -> Self {
        Self { vectors: &self.vectors[lines.start * self.stride..], count: lines.len(), ..self }
    }

    /// The same range of every line.
    #[inline(always)]
    pub fn part(self, start: usize, width: usize) -> Self {
        Self { vectors: &self.vectors[start..], width, ..self }
    }
}
