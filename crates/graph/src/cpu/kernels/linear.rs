//! The three matrix products of a linear layer.

use pulp::Simd;

use super::outer::Transposed;
use super::product::{Initial, Product, Strided};
use super::vector::floats;
use super::{Epilogue, Lines, Multiplier, Vectors};

/// From this width on, a walk down a matrix meets a new page at almost every row, and the rows
/// compete for a few sets of the cache.
pub const WIDE: usize = 512;
/// A piece of a wide matrix that fits in the first cache, and that every patch size divides.
const PANEL_WIDTH: usize = 48;
const PANEL_HEIGHT: usize = 128;
/// The rows of a wide gradient that are updated together: few enough for prefetching to follow.
const BAND_HEIGHT: usize = 12;

/// A row-major matrix.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub values: &'a [f32],
    pub width: usize,
}

/// `y = epilogue(x Wᵀ + b)`
pub fn forward<S: Simd>(
    multiplier: impl Multiplier<S>,
    x: Lines<S>,
    weight: Matrix,
    bias: Option<&[f32]>,
    epilogue: Epilogue<Lines<S>>,
    y: Lines<S>,
) {
    times_transpose(multiplier, x, weight, bias.map_or(Initial::Zero, Initial::Bias), epilogue, y);
}

/// `dx = epilogue(g W)`. A matrix that is [`WIDE`] takes no epilogue.
pub fn back<S: Simd>(
    multiplier: impl Multiplier<S>,
    g: Lines<S>,
    weight: Matrix,
    epilogue: Epilogue<Lines<S>>,
    dx: Lines<S>,
) {
    if weight.width < WIDE {
        times(multiplier, g, weight, Initial::Zero, epilogue, dx);
    } else {
        back_by_panels(multiplier, g, weight, dx);
    }
}

/// `total += gᵀ x`, where `workspace` is as long as `x`.
pub fn sum_outer<S: Simd>(
    multiplier: impl Multiplier<S>,
    g: Lines<S>,
    x: Lines<S>,
    workspace: Vectors<S>,
    total: &mut [f32],
) {
    let transposed = Transposed::new(multiplier.simd(), x, workspace, g.width);
    let height = if x.width < WIDE { g.width } else { BAND_HEIGHT };
    for (band, total) in total.chunks_mut(height * x.width).enumerate() {
        let first = band * height;
        transposed.add_outer(multiplier, g.part(first, height.min(g.width - first)), total);
    }
}

/// `y = epilogue(initial + x Wᵀ)`
pub(super) fn times_transpose<S: Simd>(
    multiplier: impl Multiplier<S>,
    x: Lines<S>,
    Matrix { values, width }: Matrix,
    initial: Initial,
    epilogue: Epilogue<Lines<S>>,
    y: Lines<S>,
) {
    multiply!(multiplier, of_lines(x, Strided(values, [width, 0, 1]), initial, epilogue, y));
}

/// `y = epilogue(initial + x W)`
fn times<S: Simd>(
    multiplier: impl Multiplier<S>,
    x: Lines<S>,
    Matrix { values, width }: Matrix,
    initial: Initial,
    epilogue: Epilogue<Lines<S>>,
    y: Lines<S>,
) {
    multiply!(multiplier, of_lines(x, Strided(values, [1, 0, width]), initial, epilogue, y));
}

#[inline(never)]
fn back_by_panels<S: Simd>(
    multiplier: impl Multiplier<S>,
    g: Lines<S>,
    weight: Matrix,
    dx: Lines<S>,
) {
    let mut panel = [[0.0; PANEL_WIDTH]; PANEL_HEIGHT];
    for left in (0..dx.width).step_by(PANEL_WIDTH) {
        let dx = dx.part(left, PANEL_WIDTH.min(dx.width - left));

        for top in (0..g.width).step_by(PANEL_HEIGHT) {
            let g = g.part(top, PANEL_HEIGHT.min(g.width - top));
            let rows = weight.values[top * weight.width + left..].chunks(weight.width);
            for (packed, row) in panel.iter_mut().zip(rows) {
                match row.first_chunk() {
                    Some(whole) => *packed = *whole,
                    None => packed[..row.len()].copy_from_slice(row),
                }
            }

            let packed = Matrix { values: panel.as_flattened(), width: PANEL_WIDTH };
            let initial = if top == 0 { Initial::Zero } else { Initial::Results };
            times(multiplier, g, packed, initial, Epilogue::Nothing, dx);
        }
    }
}

#[inline(always)]
fn of_lines<'a, S: Simd>(
    from: Lines<'a, S>,
    weights: Strided<'a, f32, 3>,
    initial: Initial<'a>,
    epilogue: Epilogue<Lines<'a, S>>,
    to: Lines<'a, S>,
) -> Product<'a, S, f32> {
    Product {
        rows: to.width,
        columns: to.count,
        runs: 1,
        steps: from.width,
        scalars: weights,
        vectors: Strided(from.vectors, [from.stride, 0]),
        results: Strided(floats::<S>(to.vectors), [S::F32_LANES, to.stride * S::F32_LANES]),
        initial,
        epilogue,
    }
}
