//! The register-blocked kernel behind every matrix product.
//!
//! It multiplies single floats by whole vectors. Both are read in place, at any strides, so a
//! layer of any width runs at full speed and a convolution unfolds nothing.
#![allow(unsafe_code)]

use std::cell::Cell;

use pulp::Simd;

use super::Lines;
use super::math;
use super::multiplier::Multiplier;
use super::vector::Vector;

/// `results[r][c] = initial + Σ scalars[r][run][step] × vectors[c][run][step]`, summed in order.
pub struct Product<'a, S: Simd, T, V = Cell<<S as Simd>::f32s>> {
    pub rows: usize,
    pub columns: usize,
    pub runs: usize,
    pub steps: usize,
    /// Indexed by row, run and step.
    pub scalars: Strided<'a, T, 3>,
    /// Indexed by column and run. A run's steps are adjacent.
    pub vectors: Strided<'a, V, 2>,
    /// The first floats of possibly unaligned vectors, indexed by row and column.
    pub results: Strided<'a, Cell<f32>, 2>,
    pub initial: Initial<'a>,
    pub epilogue: Epilogue<Lines<'a, S>>,
}

/// Memory, and the stride of each index into it.
pub struct Strided<'a, T, const N: usize>(pub &'a [T], pub [usize; N]);

#[derive(Clone, Copy)]
pub enum Initial<'a> {
    Zero,
    /// A float for each row.
    Bias(&'a [f32]),
    /// A vector for each column.
    BiasAlongLanes(&'a [f32]),
    /// What the results hold already. Results may then overlap, and take no epilogue.
    Results,
}

/// The element-wise function that follows a product, which saves a trip through memory. A gradient
/// comes with the activation's result, which has a line for each column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Epilogue<T> {
    Nothing,
    Relu,
    Tanh,
    ReluBack(T),
    TanhBack(T),
}

impl<T> Epilogue<T> {
    #[inline(always)]
    pub fn map<U>(self, function: impl FnOnce(T) -> U) -> Epilogue<U> {
        match self {
            Self::Nothing => Epilogue::Nothing,
            Self::Relu => Epilogue::Relu,
            Self::Tanh => Epilogue::Tanh,
            Self::ReluBack(result) => Epilogue::ReluBack(function(result)),
            Self::TanhBack(result) => Epilogue::TanhBack(function(result)),
        }
    }

    #[inline(always)]
    pub fn operand(self) -> Option<T> {
        match self {
            Self::ReluBack(result) | Self::TanhBack(result) => Some(result),
            _ => None,
        }
    }
}

/// An operand: a weight, which is plain, or part of a tile, which is in a cell.
pub trait Holds<T> {
    fn value(&self) -> T;
}

impl<T: Copy> Holds<T> for T {
    #[inline(always)]
    fn value(&self) -> T {
        *self
    }
}

impl<T: Copy> Holds<T> for Cell<T> {
    #[inline(always)]
    fn value(&self) -> T {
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

impl<S: Simd, T: Holds<f32>, V: Holds<S::f32s>> Product<'_, S, T, V> {
    #[inline(always)]
    pub fn compute(&self, multiplier: impl Multiplier<S>) {
        let &Self { rows, columns, runs, steps, .. } = self;
        let is_in_bounds = rows.min(columns).min(runs).min(steps) > 0
            && self.scalars.covers([rows, runs, steps], 1)
            && self.vectors.covers([columns, runs], steps)
            && self.results.covers([rows, columns], S::F32_LANES)
            && self.epilogue.operand().is_none_or(
                #[inline(always)]
                |own| Strided(own.vectors, [1, own.stride]).covers([rows, columns], 1),
            );
        assert!(is_in_bounds, "a product reaches beyond its operands");

        let has_32_registers = S::REGISTER_COUNT >= 32 || S::F32_LANES == 16;
        let mut column = 0;

        // SAFETY: the operands were checked above, and each strip stays within `columns`.
        unsafe {
            // With so few rows, only more columns give the multipliers enough independent sums.
            while rows == 1 && column + 8 <= columns {
                self.patch::<1, 8>(multiplier, 0, column);
                column += 8;
            }
            while rows == 2 && column + 4 <= columns {
                self.patch::<2, 4>(multiplier, 0, column);
                column += 4;
            }
            while has_32_registers && column + 4 <= columns {
                self.strip::<6, 4>(multiplier, column);
                column += 4;
            }
            while has_32_registers && column + 2 <= columns {
                self.strip::<8, 2>(multiplier, column);
                column += 2;
            }
            while column + 2 <= columns {
                self.strip::<6, 2>(multiplier, column);
                column += 2;
            }
            if column < columns {
                self.strip::<8, 1>(multiplier, column);
            }
        }
    }

    /// Every row of `C` columns, `R` rows at a time and then fewer.
    ///
    /// # Safety
    /// The operands must cover the product, and these columns must be among its own.
    #[inline(always)]
    unsafe fn strip<const R: usize, const C: usize>(
        &self,
        multiplier: impl Multiplier<S>,
        column: usize,
    ) {
        let (rows, mut row) = (self.rows, 0);

        // SAFETY: each patch stays within `rows`.
        unsafe {
            // Two patches of four rows keep the multipliers busier than one of six and one of two.
            while row + R <= rows && (R, rows - row) != (6, 8) {
                self.patch::<R, C>(multiplier, row, column);
                row += R;
            }
            while row + 4 <= rows {
                self.patch::<4, C>(multiplier, row, column);
                row += 4;
            }
            if row + 2 <= rows {
                self.patch::<2, C>(multiplier, row, column);
                row += 2;
            }
            if row < rows {
                self.patch::<1, C>(multiplier, row, column);
            }
        }
    }

    /// `R × C` results, held in registers throughout.
    ///
    /// # Safety
    /// The operands must cover the product, and these rows and columns must be among its own.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds are what unrolls these loops")]
    unsafe fn patch<const R: usize, const C: usize>(
        &self,
        multiplier: impl Multiplier<S>,
        row: usize,
        column: usize,
    ) {
        let (simd, &Self { runs, steps, initial, epilogue, .. }) = (multiplier.simd(), self);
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

            match initial {
                Initial::Bias(bias) => {
                    let bias = &bias[row..][..R];
                    for r in 0..R {
                        sums[r] = [simd.splat_f32s(bias[r]); C];
                    }
                }
                Initial::BiasAlongLanes(bias) => {
                    let bias = bias[column * S::F32_LANES..][..C * S::F32_LANES].as_ptr();
                    for c in 0..C {
                        sums[0][c] = bias.cast::<S::f32s>().add(c).read_unaligned();
                    }
                    sums = [sums[0]; R];
                }
                Initial::Zero | Initial::Results => {}
            }

            for run in 0..runs {
                let floats = scalars.as_ptr().add(row * scalar_row + run * scalar_run);
                let vectors = vectors.as_ptr().add(column * vector_column + run * vector_run);
                for step in 0..steps {
                    let mut loaded = [simd.splat_f32s(0.0); C];
                    for c in 0..C {
                        loaded[c] = (*vectors.add(c * vector_column + step)).value();
                    }
                    for r in 0..R {
                        let factor = (*floats.add(r * scalar_row + step * scalar_step)).value();
                        let factor = simd.splat_f32s(factor);
                        for c in 0..C {
                            sums[r][c] = multiplier.mul_add(factor, loaded[c], sums[r][c]);
                        }
                    }
                }
            }

            macro_rules! store {
                (|$sum:ident, $r:ident, $c:ident| $value:expr) => {
                    for $r in 0..R {
                        for $c in 0..C {
                            let $sum = Vector(simd, sums[$r][$c]);
                            result($r, $c).write_unaligned($value.1);
                        }
                    }
                };
            }
            let at = |lines: Lines<S>, r: usize, c: usize| {
                let index = (column + c) * lines.stride + row + r;
                Vector(simd, lines.vectors.get_unchecked(index).get())
            };

            match (initial, epilogue) {
                (Initial::Results, _) => {
                    store!(|sum, r, c| sum + Vector(simd, result(r, c).read_unaligned()))
                }
                (_, Epilogue::Nothing) => store!(|sum, r, c| sum),
                (_, Epilogue::Relu) => store!(|sum, r, c| sum.at_least(0.0)),
                (_, Epilogue::Tanh) => {
                    // Its constants need the registers, so the sums wait in the first cache.
                    store!(|sum, r, c| sum);
                    for r in 0..std::hint::black_box(R) {
                        for c in 0..C {
                            let sum = Vector(simd, result(r, c).read_unaligned());
                            result(r, c).write_unaligned(math::tanh(sum).1);
                        }
                    }
                }
                (_, Epilogue::ReluBack(y)) => store!(|g, r, c| math::relu_back(g, at(y, r, c))),
                (_, Epilogue::TanhBack(y)) => store!(|g, r, c| math::tanh_back(g, at(y, r, c))),
            }
        }
    }
}
