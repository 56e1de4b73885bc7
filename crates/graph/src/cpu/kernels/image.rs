//! Borders and pooling, on `[height, width, channels]` images.

use std::ops::Range;

use pulp::Simd;

use super::vector::Vector;
use super::{Vectors, axis, rows};
use crate::{Shape, Window};

/// Surrounds images of shape `inner` with zeros.
pub fn pad<S: Simd>(simd: S, border: usize, inner: Shape, x: Vectors<S>, out: Vectors<S>) {
    let frame = Frame::new(border, inner);
    rows::clear(simd, out);
    for (x, out) in x.chunks(inner.size()).zip(out.chunks(frame.outer_size)) {
        axis::copy(simd, (x, frame.inner_row), (&out[frame.corner..], frame.outer_row));
    }
}

/// Cuts images down to shape `inner`.
pub fn crop<S: Simd>(simd: S, border: usize, inner: Shape, x: Vectors<S>, out: Vectors<S>) {
    let frame = Frame::new(border, inner);
    for (x, out) in x.chunks(frame.outer_size).zip(out.chunks(inner.size())) {
        axis::copy(simd, (&x[frame.corner..], frame.outer_row), (out, frame.inner_row));
    }
}

/// Where an image lies within its border, in elements.
struct Frame {
    inner_row: usize,
    outer_row: usize,
    outer_size: usize,
    corner: usize,
}

impl Frame {
    fn new(border: usize, inner: Shape) -> Self {
        let [height, width, channels] = inner.image();
        let outer_row = (width + 2 * border) * channels;
        Self {
            inner_row: width * channels,
            outer_row,
            outer_size: (height + 2 * border) * outer_row,
            corner: border * (outer_row + channels),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pool {
    pub window: Window,
    pub input: Shape,
    pub output: Shape,
}

/// The pixels of a window that lie within the image.
struct Patch {
    rows: Range<usize>,
    columns: Range<usize>,
    width: usize,
    channels: usize,
}

/// Runs `$body` for each pixel of a patch, with its number and the index of its `$channel`. Plain
/// loops keep the body within the caller's instruction set.
macro_rules! for_each_place {
    ($patch:expr, $channel:expr, |$place:ident, $index:ident| $body:block) => {
        let mut $place = 0.0;
        for row in $patch.rows.clone() {
            for column in $patch.columns.clone() {
                let $index = (row * $patch.width + column) * $patch.channels + $channel;
                $body
                $place += 1.0;
            }
        }
    };
}

impl Pool {
    pub fn forward<S: Simd>(self, simd: S, values: Vectors<S>, keys: Vectors<S>, out: Vectors<S>) {
        vectorized!(simd, {
            for (pixel, out) in out.chunks(self.output.width()).enumerate() {
                let patch = self.patch(pixel);
                for (channel, out) in out.iter().enumerate() {
                    let argmax = patch.argmax(simd, keys, channel);
                    let mut value = Vector::splat(simd, 0.0);
                    for_each_place!(patch, channel, |place, index| {
                        let candidate = Vector::load(simd, &values[index]);
                        value = argmax.equal(place).select(candidate, value);
                    });
                    out.set(value.1);
                }
            }
        })
    }

    pub fn back<S: Simd>(self, simd: S, g: Vectors<S>, keys: Vectors<S>, out: Vectors<S>) {
        rows::clear(simd, out);
        vectorized!(simd, {
            for (pixel, g) in g.chunks(self.output.width()).enumerate() {
                let patch = self.patch(pixel);
                for (channel, g) in g.iter().enumerate() {
                    let argmax = patch.argmax(simd, keys, channel);
                    for_each_place!(patch, channel, |place, index| {
                        let share = argmax.equal(place).select(Vector::load(simd, g), 0.0);
                        out[index].set((Vector::load(simd, &out[index]) + share).1);
                    });
                }
            }
        })
    }

    /// The patch of an output pixel. Pixels and rows are counted on from one tile to the next.
    fn patch(&self, pixel: usize) -> Patch {
        let Window { kernel, stride, padding } = self.window;
        let [height, width, channels] = self.input.image();
        let [down, across, _] = self.output.image();
        let span = |position: usize, len: usize| {
            let start = position * stride;
            start.saturating_sub(padding)..len.min(start + kernel - padding)
        };

        let (row, column) = (pixel / across, pixel % across);
        let (above, rows) = (row / down * height, span(row % down, height));
        let rows = above + rows.start..above + rows.end;
        Patch { rows, columns: span(column, width), width, channels }
    }
}

impl Patch {
    /// The place of the first largest key. A NaN wins, so that divergence shows.
    #[inline(always)]
    fn argmax<S: Simd>(&self, simd: S, keys: Vectors<S>, channel: usize) -> Vector<S> {
        let mut argmax = Vector::splat(simd, 0.0);
        let mut largest = Vector::splat(simd, f32::NEG_INFINITY);
        for_each_place!(self, channel, |place, index| {
            let key = Vector::load(simd, &keys[index]);
            let is_number = key.equal(key);
            argmax = is_number.select(key.greater(largest).select(place, argmax), place);
            largest = is_number.select(largest.at_least(key), key);
        });
        argmax
    }
}
