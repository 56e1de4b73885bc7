//! Sums outer products over rows, which is how every weight gets its gradient.

use std::cell::Cell;

use pulp::Simd;

use super::product::{Initial, Product, Strided};
use super::vector::{Vector, floats};
use super::{Epilogue, Lines, Multiplier, Vectors, rows, transpose};

/// The right factor of outer products, with a copy whose lanes are features rather than rows.
#[derive(Clone, Copy)]
pub struct Transposed<'a, S: Simd> {
    simd: S,
    original: Lines<'a, S>,
    /// `[column][line][row]`, where a column is one vector's worth of features.
    copy: Vectors<'a, S>,
    columns: usize,
}

impl<'a, S: Simd> Transposed<'a, S> {
    /// Prepares for left factors of `uses` features in all. `workspace` is as long as the lines.
    pub fn new(simd: S, original: Lines<'a, S>, workspace: Vectors<'a, S>, uses: usize) -> Self {
        // Transposing pays when it is used several times, and covers whole vectors of features.
        let columns = if uses > 3 { original.width / S::F32_LANES } else { 0 };
        vectorized!(simd, {
            for line in 0..original.count {
                for column in 0..columns {
                    let from = &original.line(line)[column * S::F32_LANES..];
                    let to = &workspace[(column * original.count + line) * S::F32_LANES..];
                    transpose::square::<S>(from, to);
                }
            }
        });
        Self { simd, original, copy: workspace, columns }
    }

    /// `total += leftᵀ self`. Paired factors must have whole vectors of features on the right.
    pub fn add_outer(self, multiplier: impl Multiplier<S>, left: Lines<S>, total: &mut [f32]) {
        let Self { simd, original: right, copy, columns } = self;
        let total = Cell::from_mut(total).as_slice_of_cells();

        if columns > 0 {
            multiply!(multiplier, {
                let lanes = S::F32_LANES;
                Product {
                    rows: left.width,
                    columns,
                    runs: right.count,
                    steps: lanes,
                    scalars: Strided(floats::<S>(left.vectors), [lanes, left.stride * lanes, 1]),
                    vectors: Strided(copy, [right.count * lanes, lanes]),
                    results: Strided(total, [right.width, lanes]),
                    initial: Initial::Results,
                    epilogue: Epilogue::Nothing,
                }
            });
        }

        let done = columns * S::F32_LANES;
        if done < right.width {
            let (left, rest) = ((left, right.width), (right.part(done, right.width - done), 1));
            let (narrow, wide) =
                if left.0.width <= rest.0.width { (left, rest) } else { (rest, left) };
            dot_products(simd, narrow, wide, &total[done..]);
        }
    }
}

/// Adds the dot product of each pair of features to `total`. Each factor comes with the stride of
/// its features in `total`.
fn dot_products<S: Simd>(
    simd: S,
    (narrow, narrow_stride): (Lines<S>, usize),
    (wide, wide_stride): (Lines<S>, usize),
    total: &[Cell<f32>],
) {
    vectorized!(simd, {
        for first in (0..wide.width).step_by(S::F32_LANES) {
            let features = wide.part(first, S::F32_LANES.min(wide.width - first));
            for fixed in 0..narrow.width {
                let factors = &narrow.vectors[fixed..];
                let mut sums = rows::weighted_sums(
                    simd,
                    features,
                    #[inline(always)]
                    |line| Vector::load(simd, &factors[line * narrow.stride]),
                );

                let total = &total[fixed * narrow_stride + first * wide_stride..];
                for (index, sum) in sums.lanes_mut()[..features.width].iter().enumerate() {
                    total[index * wide_stride].update(|total| total + sum);
                }
            }
        }
    })
}
