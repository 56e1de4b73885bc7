//! Runs a branch's instructions on one block of rows.

use pulp::Simd;

use super::kernels::recurrence::Recurrence;
use super::kernels::{rows, table};
use super::operands::Block;
use super::plan::{Instruction, Place, Routine, Step};
use super::{chain, products, row};
use crate::profiler::Profiler;
use crate::{Cell, Op};

impl<'a, S: Simd> Block<'a, S> {
    /// Runs the routine, adding its sums over rows into `sums`.
    pub fn run(&self, routine: &Routine, sums: &mut [f32], profiler: &Profiler) {
        for step in &routine.steps {
            match step {
                Step::Single(own) => profiler.time(own.op.kind(), || self.execute(own, sums)),
                Step::Chain(own) => profiler.time(Op::ELEMENT_WISE, || chain::run(self, own)),
            }
        }
        for (column, place) in &routine.stores {
            let x = self.vectors(place);
            profiler.time("store", || match self.kept(column) {
                Some(kept) => kept.store(self.simd, &self.tiles, x),
                None => table::scatter(x, &self.tiles, column, self.tables[column.id].floats()),
            });
        }
    }

    fn execute(&self, instruction: &Instruction, sums: &mut [f32]) {
        let Instruction { op, inputs, output, .. } = instruction;
        let simd = self.simd;
        let vectors = |which: usize| self.vectors(&inputs[which]);
        let lines = |which: usize| self.lines(&inputs[which]);
        let workspace = || self.workspace(instruction);

        // Whatever padding has come to hold must stay out of a sum over rows.
        if !output.shape.is_batched() {
            inputs.iter().for_each(|input| self.fill_padding(input, 0.0));
        }

        match *op {
            Op::Column(ref column) => {
                let (tiles, out) = (&self.tiles, self.vectors(output));
                match self.kept(column) {
                    Some(kept) => kept.load(simd, tiles, out),
                    None => table::gather(simd, column, &self.tables[column.id], tiles, out),
                }
            }
            Op::SumRows => rows::sum(simd, vectors(0), &mut sums[output.range()]),

            Op::Linear | Op::LinearBack | Op::Conv(_) | Op::ConvBack(_) => {
                products::through_weights(self, instruction);
            }
            Op::SumOuter | Op::SumPatches(_) => {
                products::sum_over_rows(self, instruction, &mut sums[output.range()]);
            }

            Op::Unroll(cell) => {
                // Padding restarts the cell, so no gradient passes from it to an earlier step.
                self.fill_padding(&inputs[3], 1.0);
                let recurrence = self.recurrence(cell, &inputs[1], output);
                recurrence.unroll(lines(0), self.bias(instruction, 4), lines(2), vectors(3));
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

    fn recurrence(&self, cell: Cell, weight: &Place, history: &Place) -> Recurrence<'a, S> {
        Recurrence::new(self.simd, cell, self.matrix(weight), self.lines(history), &self.tiles)
    }

    /// Overwrites the lanes that hold no row. No row depends on them, so other readers are safe.
    fn fill_padding(&self, place: &Place, value: f32) {
        if !self.tiles.are_full() {
            rows::fill_padding(self.simd, &self.tiles, self.by_tile(place), value);
        }
    }
}
