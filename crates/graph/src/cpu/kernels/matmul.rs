//! Products of two matrices that both differ from row to row, as in attention.
#![allow(unsafe_code)]

use pulp::Simd;

use super::Vectors;
use crate::MatMulLayout;

pub fn forward<S: Simd>(
    simd: S,
    layout: MatMulLayout,
    a: Vectors<S>,
    b: Vectors<S>,
    out: Vectors<S>,
) {
    let MatMulLayout { rows, columns, terms, .. } = layout;
    let reach = |count: usize, [own, term]: [usize; 2]| (count - 1) * own + (terms - 1) * term;
    assert!(reach(rows, layout.a) < rows * terms && reach(columns, layout.b) < columns * terms);

    vectorized!(simd, {
        let operands = a.chunks_exact(rows * terms).zip(b.chunks_exact(columns * terms));
        for ((a, b), out) in operands.zip(out.chunks_exact(rows * columns)) {
            let (group, mut row) = (Group { simd, layout, a, b, out }, 0);
            while row + 4 <= rows {
                group.strip::<4>(row);
                row += 4;
            }
            while row + 2 <= rows {
                group.strip::<2>(row);
                row += 2;
            }
            if row < rows {
                group.strip::<1>(row);
            }
        }
    })
}

/// One product, whose operands cover its layout.
struct Group<'a, S: Simd> {
    simd: S,
    layout: MatMulLayout,
    a: Vectors<'a, S>,
    b: Vectors<'a, S>,
    out: Vectors<'a, S>,
}

impl<S: Simd> Group<'_, S> {
    /// Every column of `R` rows.
    #[inline(always)]
    fn strip<const R: usize>(&self, row: usize) {
        let (columns, mut column) = (self.layout.columns, 0);
        while (R < 4 || S::F32_LANES == 16) && column + 4 <= columns {
            self.patch::<R, 4>(row, column);
            column += 4;
        }
        while column + 2 <= columns {
            self.patch::<R, 2>(row, column);
            column += 2;
        }
        if column < columns {
            self.patch::<R, 1>(row, column);
        }
    }

    /// `R × C` results, held in registers throughout.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant bounds are what unrolls these loops")]
    fn patch<const R: usize, const C: usize>(&self, row: usize, column: usize) {
        let (simd, MatMulLayout { rows, columns, terms, a, b }) = (self.simd, self.layout);
        assert!(row + R <= rows && column + C <= columns);

        let mut sums = [[simd.splat_f32s(0.0); C]; R];
        for term in 0..terms {
            for r in 0..R {
                for c in 0..C {
                    // SAFETY: the row, the column and the term are within the layout.
                    let (left, right) = unsafe {
                        (
                            self.a.get_unchecked((row + r) * a[0] + term * a[1]),
                            self.b.get_unchecked((column + c) * b[0] + term * b[1]),
                        )
                    };
                    sums[r][c] = simd.mul_add_e_f32s(left.get(), right.get(), sums[r][c]);
                }
            }
        }

        for r in 0..R {
            let out = &self.out[(row + r) * columns + column..][..C];
            for c in 0..C {
                out[c].set(sums[r][c]);
            }
        }
    }
}
