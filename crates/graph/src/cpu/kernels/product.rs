//! The register-blocked kernel behind every matrix product.
//!
//! It multiplies single floats by whole vectors. Both are read in place, at any strides, so a
//! layer of any width runs at full speed and a convolution unfolds nothing.
#![allow(unsafe_code)]

use std::cell::Cell;

use pulp::Simd;

/// `results[r][c] = initial + Σ scalars[r][run][step] × vectors[c][run][step]`, summed in order.
pub struct Product<'a, S: Simd, T> {
    pub simd: S,
    pub rows: usize,
    pub columns: usize,
    pub runs: usize,
    pub steps: usize,
    /// Indexed by row, run and step.
    pub scalars: Strided<'a, T, 3>,
    /// Indexed by column and run. A run's steps are adjacent.
    pub vectors: Strided<'a, Cell<S::f32s>, 2>,
    /// The first floats of possibly unaligned vectors, indexed by row and column.
    pub results: Strided<'a, Cell<f32>, 2>,
    pub initial: Initial<'a>,
}

/// Memory, and the stride of each index into it.
pub struct Strided<'a, T, const N: usize>(pub &'a [T], pub [usize; N]);

#[derive(Clone, Copy)]
pub enum Initial<'a> {
    Zero,
    /// A float for each row.
    Bias(&'a [f32]),
    /// What the results hold already. Results may then overlap.
    Results,
}

/// A scalar operand: a weight, or one lane of a tile.
pub trait Float {
    fn value(&self) -> f32;
}

impl Float for f32 {
    #[inline(always)]
    fn value(&self) -> f32 {
        *self
    }
}

impl Float for Cell<f32> {
    #[inline(always)]
    fn value(&self) -> f32 {
        self.get()
    }
}

impl<T, const N: usize> Strided<'_, T, N> {
    /// Whether `len` elements lie within the memory, at all indices below the non-zero `counts`.
    #[inline(always)]
    fn covers(&self, counts: [usize; N], len: usize) -> bool {
        let mut end = len;
        for (count, stride) in counts.into_iter().zip(self.1) {
            end = end.saturating_add(stride.saturating_mul(count - 1));
        }
        end <= self.0.len()
    }
}

impl<S: Simd, T: Float> Product<'_, S, T> {
    #[inline(always)]
    pub fn compute(&self) {
        let &Self { rows, columns, runs, steps, .. } = self;
        let is_in_bounds = rows.min(columns).min(runs).min(steps) > 0
            && self.scalars.covers([rows, runs, steps], 1)
            && self.vectors.covers([columns, runs], steps)
            && self.results.covers([rows, columns], S::F32_LANES);
        assert!(is_in_bounds, "a product reaches beyond its operands");

        let has_32_registers = S::REGISTER_COUNT >= 32 || S::F32_LANES == 16;
        let mut column = 0;

        // SAFETY: the operands were checked above, and each strip stays within `columns`.
        unsafe {
            // With so few rows, only more columns give the multipliers enough independent sums.
            while rows == 1 && column + 8 <= columns {
                self.patch::<1, 8>(0, column);
                column += 8;
            }
            while rows == 2 && column + 4 <= columns {
                self.patch::<2, 4>(0, column);
                column += 4;
            }
            while has_32_registers && column + 4 <= columns {
                self.strip::<6, 4>(column);
                column += 4;
            }
            while column + 2 <= columns {
                self.strip::<6, 2>(column);
                column += 2;
            }
            if column < columns {
                self.strip::<8, 1>(column);
            }
        }
    }

    /// Every row of `C` columns, `R` rows at a time and then fewer.
    ///
    /// # Safety
    /// The operands must cover the product, and these columns must be among its own.
    #[inline(always)]
    unsafe fn strip<const R: usize, const C: usize>(&self, column: usize) {
        let (rows, mut row) = (self.rows, 0);

        // SAFETY: each patch stays within `rows`.
        unsafe {
            // Two patches of four rows keep the multipliers busier than one of six and one of two.
            while row + R <= rows && (R, rows - row) != (6, 8) {
                self.patch::<R, C>(row, column);
                row += R;
            }
            while row + 4 <= rows {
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
    ///
    /// # Safety
    /// The operands must cover the product, and these rows and columns must be among its own.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds are what unrolls these loops")]
    unsafe fn patch<const R: usize, const C: usize>(&self, row: usize, column: usize) {
        let &Self { simd, runs, steps, initial, .. } = self;
        let Strided(scalars, [scalar_row, scalar_run, scalar_step]) = self.scalars;
        let Strided(vectors, [vector_column, vector_run]) = self.vectors;
        let Strided(results, [result_row, result_column]) = self.results;
        let mut sums = [[simd.splat_f32s(0.0); C]; R];

        // SAFETY: every index is one that the operands cover. Results are cells, so may be written.
        unsafe {
            let corner = results.as_ptr().add(row * result_row + column * result_column).cast_mut();
            let result = |r: usize, c: usize| {
                corner.add(r * result_row + c * result_column).cast::<S::f32s>()
            };

            if let Initial::Bias(bias) = initial {
                let bias = &bias[row..][..R];
                for r in 0..R {
                    sums[r] = [simd.splat_f32s(bias[r]); C];
                }
            }

            for run in 0..runs {
                let floats = scalars.as_ptr().add(row * scalar_row + run * scalar_run);
                let vectors = vectors.as_ptr().add(column * vector_column + run * vector_run);
                for step in 0..steps {
                    let mut loaded = [simd.splat_f32s(0.0); C];
                    for c in 0..C {
                        loaded[c] = (*vectors.add(c * vector_column + step)).get();
                    }
                    for r in 0..R {
                        let factor = (*floats.add(r * scalar_row + step * scalar_step)).value();
                        let factor = simd.splat_f32s(factor);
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
