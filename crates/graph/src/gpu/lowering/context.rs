//! A program part of the way through lowering, and the arrays that several operations need.

use crate::gpu::block::{Blocks, FIRST_ROW};
use crate::gpu::memory::MemoryMap;
use crate::gpu::work::{Cost, Id, Product, Work};
use crate::{Graph, Shape};

/// A sum over rows is split into products of at least this many terms, to give every core work.
const TERMS_IN_A_PRODUCT: usize = 256;
/// The most floats in the results of those products together.
const PARTIAL_FLOATS: usize = 1 << 22;

pub struct Lowering<'a> {
    pub work: Work,
    pub graph: &'a Graph,
    pub map: &'a MemoryMap,
    pub blocks: Blocks,
    /// The rows in a sequence, and in a block.
    pub steps: usize,
    pub rows: usize,
    pub arguments: Id,
    /// Each node's latest array. Every pass computes its own.
    pub arrays: Vec<Option<Id>>,
}

/// An operand's array, with its shape.
pub type Operand = (Id, Shape);

impl Lowering<'_> {
    pub fn len_of(&self, shape: Shape) -> usize {
        shape.size() * if shape.is_batched() { self.rows } else { 1 }
    }

    /// Zeros in the rows that are padding, which may have come to hold NaN.
    pub fn without_padding(&mut self, x: Id) -> Id {
        if !self.blocks.has_padding {
            return x;
        }
        let len = self.work.len(x);
        let row = format!("$block({FIRST_ROW} + i / {})", len / self.rows);
        let body = format!("if {row} == NO_ROW {{ return 0.0; }} return $x(i);");
        self.work.formula(len, Cost::Move, &[("block", self.arguments), ("x", x)], body)
    }

    pub fn repeat(&mut self, x: Id, len: usize) -> Id {
        self.work.pick(len, Cost::Repeat, x, format!("i % {}", self.work.len(x)))
    }

    /// Lines of `width` times a weight, or times its transpose.
    pub fn times(&mut self, x: Id, width: usize, weight: Id, transposed: bool) -> Id {
        let sizes = [self.work.len(x) / width, width, self.work.len(weight) / width];
        self.work.product(Product { batches: 1, sizes, transposed: [false, transposed] }, x, weight)
    }

    pub fn with_bias(&mut self, x: Id, bias: Option<&Operand>) -> Id {
        let Some(&(bias, _)) = bias else { return x };
        let bias = self.repeat(bias, self.work.len(x));
        self.work.map(&[("x", x), ("bias", bias)], "x + bias")
    }

    /// `aᵀ b`, for lines of `m` and of `n`.
    pub fn sum_outer(&mut self, operands: [Id; 2], [m, n]: [usize; 2]) -> Id {
        let [a, b] = operands.map(|x| self.without_padding(x));
        let lines = self.work.len(a) / m;
        let most = (lines / TERMS_IN_A_PRODUCT).min(PARTIAL_FLOATS / (m * n));
        let batches = (2..=most).rfind(|&count| lines.is_multiple_of(count)).unwrap_or(1);

        let product =
            Product { batches, sizes: [m, lines / batches, n], transposed: [true, false] };
        let partial = self.work.product(product, a, b);
        self.work.sum(partial, batches, m * n)
    }
}
