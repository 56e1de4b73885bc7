//! A layer on so few rows that most lanes would be idle, as in acting. Here its outputs lie along
//! the lanes instead. Each is summed in the usual order, so it has the same bits.

use pulp::Simd;

use super::product::{Initial, Product, Strided};
use super::vector::floats;
use super::{Epilogue, Lines, Multiplier, Vectors, transpose};
use crate::cpu::memory::MAX_LANES;

/// The most vectors of outputs that are computed together.
const COLUMNS: usize = 4;
pub const WORKSPACE: usize = COLUMNS * MAX_LANES;

#[derive(Clone, Copy)]
pub struct FewRows<'a, S: Simd> {
    pub simd: S,
    pub rows: usize,
    /// As [`by_columns`](super::pack::by_columns) lays them out.
    pub weights: &'a [f32],
    pub bias: Option<&'a [f32]>,
    pub epilogue: Epilogue<Lines<'a, S>>,
    /// Room for [`WORKSPACE`] vectors, which start as zeros.
    pub squares: Vectors<'a, S>,
}

impl<S: Simd> FewRows<'_, S> {
    /// From the inputs, which are all the lines of `x`, to whole vectors of outputs.
    pub fn forward(self, x: Lines<S>, y: Vectors<S>) {
        let Self { simd, rows, bias, epilogue, squares, .. } = self;
        let (lanes, weights) = (S::F32_LANES, S::as_simd_f32s(self.weights).0);
        let column_len = weights.len() / (y.len() / lanes);
        // All rows then fit in the registers at once, so the weights are read only once.
        let columns = if rows > 6 { COLUMNS / 2 } else { COLUMNS };

        for (first, y) in (0..).step_by(columns).zip(y.chunks(columns * lanes)) {
            multiply!(simd, {
                let lanes = S::F32_LANES;
                Product {
                    rows,
                    columns: y.len() / lanes,
                    runs: x.count,
                    steps: x.width,
                    scalars: Strided(floats::<S>(x.vectors), [1, x.stride * lanes, lanes]),
                    vectors: Strided(&weights[first * column_len..], [column_len, x.width]),
                    results: Strided(floats::<S>(squares), [lanes, lanes * lanes]),
                    initial: match bias {
                        Some(bias) => Initial::BiasAlongLanes(&bias[first * lanes..]),
                        None => Initial::Zero,
                    },
                    epilogue,
                }
            });
            vectorized!(simd, {
                for (square, y) in squares.chunks(S::F32_LANES).zip(y.chunks(S::F32_LANES)) {
                    transpose::square::<S>(square, y);
                }
            });
        }
    }
}
