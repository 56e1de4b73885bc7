//! Runs a branch's instructions on one block of rows.

use pulp::Simd;

use super::batch::Tiles;
use super::kernels::conv::Conv;
use super::kernels::linear::{self, Matrix};
use super::kernels::recurrence::Recurrence;
use super::kernels::{Lines, Vectors, rows, table};
use super::memory::Table;
use super::plan::{Instruction, Place, Routine};
use super::row;
use crate::profiler::Profiler;
use crate::{Cell, Op};

pub struct Block<'a, S: Simd> {
    pub simd: S,
    pub shared: &'a [f32],
    pub tables: &'a [Table],
    pub tiles: Tiles<'a, S>,
    pub arena: Vectors<'a, S>,
}

impl<'a, S: Simd> Block<'a, S> {
    /// Runs the routine, adding its sums over rows into `sums`.
    pub fn run(&self, routine: &Routine, sums: &mut [f32], profiler: &Profiler) {
        for instruction in &routine.instructions {
            profiler.time(instruction.op.kind(), || self.execute(instruction, sums));
        }
        for (column, place) in &routine.stores {
            let floats = self.tables[column.id].floats();
            profiler
                .time("store", || table::scatter(self.vectors(place), &self.tiles, column, floats));
        }
    }

    fn execute(&self, instruction: &Instruction, sums: &mut [f32]) {
        let Instruction { op, inputs, output, workspace } = instruction;
        let simd = self.simd;
        let vectors = |which: usize| self.vectors(&inputs[which]);
        let lines = |which: usize| self.lines(&inputs[which]);
        let shared = |which: usize| &self.shared[inputs[which].range()];
        let bias = |which: usize| (which < inputs.len()).then(|| shared(which));
        let workspace = || self.vectors(workspace.as_ref().expect("planned with working memory"));

        // Whatever padding has come to hold must stay out of a sum over rows.
        if !output.shape.is_batched() {
            inputs.iter().for_each(|input| self.fill_padding(input, 0.0));
        }

        match *op {
            Op::Column(ref column) => {
                let table = &self.tables[column.id];
                table::gather(simd, column, table, &self.tiles, self.vectors(output));
            }
            Op::Repeat => rows::repeat(simd, shared(0), self.vectors(output)),
            Op::SumRows => rows::sum(simd, vectors(0), &mut sums[output.range()]),

            Op::Linear => linear::forward(
                simd,
                lines(0),
                self.matrix(&inputs[1]),
                bias(2),
                self.lines(output),
            ),
            Op::LinearBack => {
                linear::back(simd, lines(0), self.matrix(&inputs[1]), self.lines(output))
            }
            Op::SumOuter => {
                linear::sum_outer(simd, lines(0), lines(1), workspace(), &mut sums[output.range()])
            }

            Op::Conv(stride) => {
                let conv = Conv::new(inputs[0].shape, inputs[1].shape, output.shape, stride);
                conv.forward(simd, vectors(0), shared(1), bias(2), self.vectors(output));
            }
            Op::ConvBack(stride) => {
                let conv = Conv::new(output.shape, inputs[1].shape, inputs[0].shape, stride);
                conv.back(simd, vectors(0), shared(1), self.vectors(output));
            }
            Op::SumPatches(stride) => {
                let conv = Conv::new(inputs[1].shape, output.shape, inputs[0].shape, stride);
                conv.sum_patches(
                    simd,
                    vectors(0),
                    vectors(1),
                    workspace(),
                    &mut sums[output.range()],
                );
            }

            Op::Unroll(cell) => {
                // Padding restarts the cell, so no gradient passes from it to an earlier step.
                self.fill_padding(&inputs[3], 1.0);
                let recurrence = self.recurrence(cell, &inputs[1], output);
                recurrence.unroll(lines(0), bias(4), lines(2), vectors(3));
            }
            Op::RecurBack(cell) => {
                let recurrence = self.recurrence(cell, &inputs[2], &inputs[1]);
                recurrence.back(lines(0), workspace(), self.lines(output));
            }
            Op::RecurTangent(cell) => {
                let recurrence = self.recurrence(cell, &inputs[2], &inputs[1]);
                recurrence.tangent(lines(0), workspace(), self.lines(output));
            }

            _ => row::compute(simd, instruction, |place| self.vectors(place)),
        }
    }

    fn vectors(&self, place: &Place) -> Vectors<'a, S> {
        let tiles = self.tiles.count();
        &self.arena[place.start * tiles..][..place.shape.size() * tiles]
    }

    /// A value as lines along its last axis.
    fn lines(&self, place: &Place) -> Lines<'a, S> {
        Lines::new(self.vectors(place), place.shape.width())
    }

    fn matrix(&self, place: &Place) -> Matrix<'a> {
        Matrix { values: &self.shared[place.range()], width: place.shape.width() }
    }

    fn recurrence(&self, cell: Cell, weight: &Place, history: &Place) -> Recurrence<'a, S> {
        Recurrence::new(self.simd, cell, self.matrix(weight), self.lines(history), &self.tiles)
    }

    /// Overwrites the lanes that hold no row. No row depends on them, so other readers are safe.
    fn fill_padding(&self, place: &Place, value: f32) {
        if !self.tiles.are_full() {
            let by_tile = Lines::new(self.vectors(place), place.shape.size());
            rows::fill_padding(self.simd, &self.tiles, by_tile, value);
        }
    }
}
