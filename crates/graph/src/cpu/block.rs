//! Runs a branch's instructions on one block of rows.

use std::cell::Cell;
use std::ops::Range;

use pulp::Simd;

use super::kernels::{self, product, rows, table};
use super::memory::Table;
use super::plan::{Instruction, Place, Routine};
use crate::{Column, Op, Rows};

pub struct Block<'a, S: Simd> {
    pub simd: S,
    pub shared: &'a [f32],
    pub tables: &'a [Table],
    pub rows: &'a Rows<'a>,
    /// The block's part of the batch.
    pub positions: Range<usize>,
    pub arena: &'a [Cell<S::f32s>],
}

impl<'a, S: Simd> Block<'a, S> {
    /// Runs the routine, adding its sums over rows into `lane`.
    pub fn run(&self, routine: &Routine, lane: &mut [f32]) {
        for instruction in &routine.instructions {
            self.execute(instruction, lane);
        }
        for (column, place) in &routine.stores {
            let floats = self.tables[column.id].floats();
            table::scatter::<S>(
                self.vectors(place),
                column.shape.size(),
                self.rows_of(column),
                floats,
            );
        }
    }

    fn execute(&self, instruction: &Instruction, lane: &mut [f32]) {
        let Instruction { op, inputs, output, spare } = instruction;
        let simd = self.simd;
        let shared = |place: &Place| &self.shared[place.range()];
        let matrix =
            |place: &Place| product::Matrix { values: shared(place), width: place.shape.width() };

        match op {
            Op::Column(column) => {
                let (table, width) = (&self.tables[column.id], column.shape.size());
                table::gather::<S>(table, width, self.rows_of(column), self.vectors(output));
            }
            Op::Repeat => rows::repeat(simd, shared(&inputs[0]), self.vectors(output)),
            Op::SumRows => rows::sum(simd, self.unpadded(&inputs[0]), &mut lane[output.range()]),
            Op::Linear => {
                let (x, bias) = (self.vectors(&inputs[0]), inputs.get(2).map(shared));
                product::linear(simd, x, matrix(&inputs[1]), bias, self.vectors(output));
            }
            Op::LinearBack => {
                product::linear_back(
                    simd,
                    self.vectors(&inputs[0]),
                    matrix(&inputs[1]),
                    self.vectors(output),
                );
            }
            Op::SumOuter => {
                let (g, x) = (self.unpadded(&inputs[0]), self.unpadded(&inputs[1]));
                let spare = self.vectors(spare.as_ref().expect("planned with room to transpose"));
                product::sum_outer(
                    simd,
                    g,
                    x,
                    spare,
                    &mut lane[output.range()],
                    output.shape.width(),
                );
            }
            _ => kernels::compute(simd, instruction, |place| self.vectors(place)),
        }
    }

    fn vectors(&self, place: &Place) -> &'a [Cell<S::f32s>] {
        let tiles = self.positions.len().div_ceil(S::F32_LANES);
        &self.arena[place.start * tiles..][..place.shape.size() * tiles]
    }

    /// A value whose last tile is zero beyond the block's rows, as a sum over rows needs.
    fn unpadded(&self, place: &Place) -> &'a [Cell<S::f32s>] {
        let vectors = self.vectors(place);
        let rows_in_last_tile = self.positions.len() % S::F32_LANES;
        if rows_in_last_tile > 0 {
            let last_tile = &vectors[vectors.len() - place.shape.size()..];
            rows::keep_first(self.simd, rows_in_last_tile, last_tile);
        }
        vectors
    }

    fn rows_of(&self, column: &Column) -> Rows<'a> {
        let Range { start, end } = self.positions;
        match self.rows {
            _ if column.by_position => Rows::Range(start..end),
            Rows::Range(range) => Rows::Range(range.start + start..range.start + end),
            Rows::Indices(indices) => Rows::Indices(&indices[start..end]),
        }
    }
}
