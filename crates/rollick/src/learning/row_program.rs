//! Running a network on any number of items.

use rollick_graph::{Blueprint, Column, Element, Executor, Program, Rows, Tensor};

/// A program that gives some numbers for each row.
#[derive(Clone, Copy)]
pub struct RowProgram {
    /// The most rows that it takes at once.
    pub rows: usize,
    program: Program,
    column: Column,
}

impl RowProgram {
    pub fn declare(
        blueprint: &mut Blueprint,
        rows: usize,
        width: usize,
        compute: impl FnOnce() -> Tensor,
    ) -> Self {
        let column = blueprint.column(Element::F32, &[width], rows);
        let program = blueprint.program(rows, |outputs| outputs.store(column, compute().flatten()));
        Self { rows, program, column }
    }

    /// Fills `results` for any number of items, of which `load` gets as many at a time as fit.
    pub fn map<T>(
        &self,
        executor: &mut dyn Executor,
        items: &[T],
        results: &mut [f32],
        mut load: impl FnMut(&mut dyn Executor, &[T]),
    ) {
        let width = self.column.shape().size();
        for (items, results) in items.chunks(self.rows).zip(results.chunks_mut(self.rows * width)) {
            load(executor, items);
            executor.run(self.program, Rows::Range(0..items.len()));
            executor.read_rows(self.column, 0, results);
        }
    }
}
