//! How the matrices of an [`Op::MatMul`](crate::Op::MatMul) lie in memory.

use crate::Shape;

/// Within one group, `out[r × columns + c] = Σₖ a[r × a[0] + k × a[1]] × b[c × b[0] + k × b[1]]`.
#[derive(Clone, Copy, Debug)]
pub struct MatMulLayout {
    /// The rows of a result.
    pub rows: usize,
    /// Its columns.
    pub columns: usize,
    /// The terms of each sum.
    pub terms: usize,
    /// The first operand's strides, for a row and for a term.
    pub a: [usize; 2],
    /// The second operand's strides, for a column and for a term.
    pub b: [usize; 2],
}

impl MatMulLayout {
    /// For a product with this first operand and this result.
    pub fn new(transposed: [bool; 2], first: Shape, result: Shape) -> Self {
        let [_, rows, terms] = first.as_matrices(transposed[0]).expect("a checked product");
        let columns = result.width();
        let a = if transposed[0] { [1, rows] } else { [terms, 1] };
        let b = if transposed[1] { [terms, 1] } else { [1, columns] };
        Self { rows, columns, terms, a, b }
    }
}
