//! The three matrix products of a linear layer, on one register-blocked kernel.
//!
//! The kernel multiplies single floats by whole vectors. Weights are the single floats, read in
//! place with any strides, so nothing is packed and a layer of any width runs at full speed.
#![allow(unsafe_code)]

use pulp::Simd;

use super::vector::Vector;
use super::{Vectors, transpose};

/// A row-major matrix.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub values: &'a [f32],
    pub width: usize,
}

/// `y = x Wᵀ + b`
pub fn linear<S: Simd>(
    simd: S,
    x: Vectors<S>,
    weight: Matrix<'_>,
    bias: Option<&[f32]>,
    y: Vectors<S>,
) {
    let (inputs, outputs) = (weight.width, weight.values.len() / weight.width);
    vectorized!(simd, {
        let scalars = Scalars { start: weight.values.as_ptr(), row: inputs, run: 0, step: 1 };
        apply_weights(simd, scalars, (x, inputs), bias, (y, outputs));
    })
}

/// `dx = g W`
pub fn linear_back<S: Simd>(simd: S, g: Vectors<S>, weight: Matrix<'_>, dx: Vectors<S>) {
    let (inputs, outputs) = (weight.width, weight.values.len() / weight.width);
    vectorized!(simd, {
        let scalars = Scalars { start: weight.values.as_ptr(), row: 1, run: 0, step: inputs };
        apply_weights(simd, scalars, (g, outputs), None, (dx, inputs));
    })
}

/// `total += gᵀ x`, where `x` is `inputs` wide and `spare` is as long as `x`.
pub fn sum_outer<S: Simd>(
    simd: S,
    g: Vectors<S>,
    x: Vectors<S>,
    spare: Vectors<S>,
    total: &mut [f32],
    inputs: usize,
) {
    let (lanes, outputs, tiles) = (S::F32_LANES, total.len() / inputs, x.len() / inputs);
    assert!(g.len() == tiles * outputs && spare.len() == x.len());

    // Transposing `x` pays when several outputs use it, and covers whole vectors of inputs.
    let columns = if outputs > 3 { inputs / lanes } else { 0 };
    let start = total.as_mut_ptr();
    vectorized!(simd, {
        for tile in 0..tiles {
            for column in 0..columns {
                let (from, to) = (tile * inputs + column * lanes, (column * tiles + tile) * lanes);
                transpose::square::<S>(&x[from..], &spare[to..]);
            }
        }

        let product = Product {
            simd,
            scalars: Scalars {
                start: g.as_ptr().cast(),
                row: lanes,
                run: outputs * lanes,
                step: 1,
            },
            vectors: spare.as_ptr().cast(),
            runs: tiles,
            steps: lanes,
            results: Results { start, row: inputs, column: lanes },
            initial: Initial::Results,
        };
        // SAFETY: `g` has `tiles × outputs` vectors, `spare` at least `columns × tiles × lanes`,
        // and `total` has `outputs` rows of at least `columns × lanes` floats.
        unsafe { product.compute(outputs, columns) };
    });

    if columns * lanes < inputs {
        vectorized!(simd, dot_products(simd, (g, outputs), (x, inputs), columns * lanes, total));
    }
}

/// Maps each tile of `from` to one of `to`. `weights` covers `to.1` rows of `from.1` steps.
#[inline(always)]
fn apply_weights<S: Simd>(
    simd: S,
    weights: Scalars,
    from: (Vectors<S>, usize),
    bias: Option<&[f32]>,
    to: (Vectors<S>, usize),
) {
    let (lanes, tiles) = (S::F32_LANES, from.0.len() / from.1);
    assert!(to.0.len() == tiles * to.1);

    let product = Product {
        simd,
        scalars: weights,
        vectors: from.0.as_ptr().cast(),
        runs: 1,
        steps: from.1,
        results: Results {
            start: to.0.as_ptr().cast::<f32>().cast_mut(),
            row: lanes,
            column: to.1 * lanes,
        },
        initial: bias.map_or(Initial::Zero, Initial::Bias),
    };
    // SAFETY: `from` has `tiles × from.1` vectors and `to`, whose cells may be written, has
    // `tiles × to.1`. Both callers derive the strides of `weights` from the matrix's own size.
    unsafe { product.compute(to.1, tiles) };
}

/// `total[o][i] += g[·][o] · x[·][i]` for each input from `first` on.
#[inline(always)]
fn dot_products<S: Simd>(
    simd: S,
    g: (Vectors<S>, usize),
    x: (Vectors<S>, usize),
    first: usize,
    total: &mut [f32],
) {
    // Walk along the wider operand, four independent sums at a time.
    let inputs = x.1;
    let (g, x) = ((g.0, g.1, 0, inputs), (x.0, x.1, first, 1));
    let (narrow, wide) = if g.1 <= inputs - first { (g, x) } else { (x, g) };

    for fixed in narrow.2..narrow.1 {
        let mut next = wide.2;
        while next < wide.1 {
            let count = (wide.1 - next).min(4);
            let mut sums = [Vector::splat(simd, 0.0); 4];

            for tile in 0..narrow.0.len() / narrow.1 {
                let factor = Vector(simd, narrow.0[tile * narrow.1 + fixed].get());
                let others = &wide.0[tile * wide.1 + next..][..count];
                for (index, sum) in sums.iter_mut().enumerate() {
                    *sum = factor.mul_add(Vector(simd, others[index.min(count - 1)].get()), *sum);
                }
            }
            for (index, sum) in sums.iter().enumerate().take(count) {
                total[fixed * narrow.3 + (next + index) * wide.3] += sum.sum();
            }
            next += count;
        }
    }
}

/// `results[r][c] = initial + Σ scalars[r][run][step] × vectors[c][run][step]`, summed in order.
#[derive(Clone, Copy)]
struct Product<'a, S: Simd> {
    simd: S,
    scalars: Scalars,
    vectors: *const S::f32s,
    runs: usize,
    steps: usize,
    results: Results,
    initial: Initial<'a>,
}

/// Floats, with the stride of each index.
#[derive(Clone, Copy)]
struct Scalars {
    start: *const f32,
    row: usize,
    run: usize,
    step: usize,
}

/// Possibly unaligned vectors, with the stride of each index in floats.
#[derive(Clone, Copy)]
struct Results {
    start: *mut f32,
    row: usize,
    column: usize,
}

#[derive(Clone, Copy)]
enum Initial<'a> {
    Zero,
    /// A float for each row.
    Bias(&'a [f32]),
    /// What the results hold already.
    Results,
}

impl<S: Simd> Product<'_, S> {
    /// # Safety
    /// All three operands must be valid for `rows` rows and `columns` columns.
    #[inline(always)]
    unsafe fn compute(self, rows: usize, columns: usize) {
        let has_32_registers = S::REGISTER_COUNT >= 32 || S::F32_LANES == 16;
        let mut column = 0;

        // SAFETY: each strip stays within `columns`.
        unsafe {
            while has_32_registers && column + 4 <= columns {
                self.strip::<6, 4>(rows, column);
                column += 4;
            }
            while column + 2 <= columns {
                self.strip::<6, 2>(rows, column);
                column += 2;
            }
            if column < columns {
                self.strip::<8, 1>(rows, column);
            }
        }
    }

    /// Every row of `C` columns, `R` rows at a time and then fewer.
    #[inline(always)]
    unsafe fn strip<const R: usize, const C: usize>(self, rows: usize, column: usize) {
        let mut row = 0;

        // SAFETY: each patch stays within `rows`.
        unsafe {
            while row + R <= rows {
                self.patch::<R, C>(row, column);
                row += R;
            }
            if row + 4 <= rows {
                self.patch::<4, C>(row, column);
                row += 4;
            }
            if row + 2 <= rows {
                self.patch::<2, C>(row, column);
                row += 2;
            }
            if row < rows {
                self.patch::<1, C>(row, column);
            }
        }
    }

    /// `R × C` results, held in registers throughout.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds are what unrolls these loops")]
    unsafe fn patch<const R: usize, const C: usize>(self, row: usize, column: usize) {
        let Self { simd, scalars, runs, steps, results, initial, .. } = self;
        let mut sums = [[simd.splat_f32s(0.0); C]; R];

        // SAFETY: every index is within the rows and columns that `compute`'s caller vouches for.
        unsafe {
            let corner = results.start.add(row * results.row + column * results.column);
            let result = |r: usize, c: usize| {
                corner.add(r * results.row + c * results.column).cast::<S::f32s>()
            };

            if let Initial::Bias(bias) = initial {
                let bias = &bias[row..][..R];
                for r in 0..R {
                    sums[r] = [simd.splat_f32s(bias[r]); C];
                }
            }

            for run in 0..runs {
                let floats = scalars.start.add(row * scalars.row + run * scalars.run);
                let vectors = self.vectors.add((column * runs + run) * steps);
                for step in 0..steps {
                    let mut loaded = [simd.splat_f32s(0.0); C];
                    for c in 0..C {
                        loaded[c] = *vectors.add(c * runs * steps + step);
                    }
                    for r in 0..R {
                        let factor =
                            simd.splat_f32s(*floats.add(r * scalars.row + step * scalars.step));
                        for c in 0..C {
                            sums[r][c] = simd.mul_add_e_f32s(factor, loaded[c], sums[r][c]);
                        }
                    }
                }
            }

            for r in 0..R {
                for c in 0..C {
                    if let Initial::Results = initial {
                        sums[r][c] = simd.add_f32s(sums[r][c], result(r, c).read_unaligned());
                    }
                    result(r, c).write_unaligned(sums[r][c]);
                }
            }
        }
    }
}
