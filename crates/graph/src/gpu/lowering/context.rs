//! A program part of the way through lowering, and the arrays that several operations need.

use crate::gpu::block::{Blocks, FIRST_ROW};
use crate::gpu::memory::MemoryMap;
use crate::gpu::product::{Axis, Matrix};
use crate::gpu::work::{Cost, Id, Work};
use crate::{Graph, Shape};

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
    pub fn without_padding(&mut self, (x, shape): Operand) -> Operand {
        if !self.blocks.has_padding {
            return (x, shape);
        }
        let len = self.work.len(x);
        let row = format!("$block({FIRST_ROW} + i / {})", len / self.rows);
        let body = format!("if {row} == NO_ROW {{ return 0.0; }} return $x(i);");
        (self.work.formula(len, Cost::Move, &[("block", self.arguments), ("x", x)], body), shape)
    }

    pub fn repeat(&mut self, x: Id, len: usize) -> Id {
        self.work.pick(len, Cost::Repeat, x, format!("i % {}", self.work.len(x)))
    }

    /// An operand as a matrix, with a row for each of its lines.
    pub fn lines(&self, (x, shape): Operand) -> Matrix {
        let width = shape.width();
        let rows = Axis(vec![[self.work.len(x) / width, width]]);
        Matrix { array: x, rows, columns: Axis(vec![[width, 1]]) }
    }

    pub fn with_bias(&mut self, x: Id, bias: Option<&Operand>) -> Id {
        let Some(&(bias, _)) = bias else { return x };
        let bias = self.repeat(bias, self.work.len(x));
        self.work.map(&[("x", x), ("bias", bias)], "x + bias")
    }
}
