//! Row values that one pass leaves for a later one. They stay in tiles, so that storing and loading
//! them are plain copies.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pulp::Simd;

use super::Vectors;
use crate::Column;
use crate::cpu::batch::Tiles;
use crate::cpu::memory::Buffer;

/// Each tile has a lock, for which no thread waits unless two branches load it at once.
pub struct Kept(Vec<Mutex<Buffer>>);

impl Kept {
    /// The column's rows must be whole tiles.
    pub fn zeros(column: &Column, lanes: usize) -> Self {
        let tile = |_| Mutex::new(Buffer::zeros(lanes * column.shape.size()));
        Self((0..column.rows / lanes).map(tile).collect())
    }

    pub fn store<S: Simd>(&self, simd: S, tiles: &Tiles<S>, x: Vectors<S>) {
        vectorized!(simd, {
            for (tile, x) in x.chunks(x.len() / tiles.count()).enumerate() {
                copy::<S>(x, self.tile(tiles, tile).cells());
            }
        })
    }

    pub fn load<S: Simd>(&self, simd: S, tiles: &Tiles<S>, out: Vectors<S>) {
        vectorized!(simd, {
            for (tile, out) in out.chunks(out.len() / tiles.count()).enumerate() {
                copy::<S>(self.tile(tiles, tile).cells(), out);
            }
        })
    }

    fn tile<S: Simd>(&self, tiles: &Tiles<S>, tile: usize) -> MutexGuard<'_, Buffer> {
        self.0[tiles.number_in_batch(tile)].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[inline(always)]
fn copy<S: Simd>(from: Vectors<S>, to: Vectors<S>) {
    to.iter().zip(from).for_each(|(to, from)| to.set(from.get()));
}
