//! [`Executor`] for the CPU.

use std::time::Duration;

use super::{Cpu, blend, descend, run};
use crate::{Column, Executor, Group, Norm, Optimizer, Program, Rows, Values, Variable};

impl Executor for Cpu {
    fn read(&self, variable: Variable, values: &mut [f32]) {
        values.copy_from_slice(&self.shared[self.layout.range(variable)]);
    }

    fn write(&mut self, variable: Variable, values: &[f32]) {
        self.shared[self.layout.range(variable)].copy_from_slice(values);
        self.packed.invalidate(self.layout.range(variable));
    }

    fn read_rows(&self, column: Column, first_row: usize, values: &mut [f32]) {
        assert!(values.len().is_multiple_of(column.shape.size()), "read whole rows");
        self.tables[column.id].read(first_row * column.shape.size(), values);
    }

    fn write_rows(&mut self, column: Column, first_row: usize, values: Values<'_>) {
        self.tables[column.id].write(first_row, column.shape.size(), values);
    }

    fn run(&mut self, program: Program, rows: Rows<'_>) {
        self.level.dispatch(run::Run { cpu: self, program, rows });
    }

    fn descend(&mut self, optimizer: Optimizer, learning_rate: f64) -> Norm {
        for &group in &self.optimizers[optimizer.0].parameters {
            self.packed.invalidate(self.layout.group(group));
        }
        Norm::known(self.level.dispatch(descend::Descend { cpu: self, optimizer, learning_rate }))
    }

    fn blend(&mut self, target: Group, source: Group, rate: f32) {
        self.packed.invalidate(self.layout.group(target));
        self.level.dispatch(blend::Blend { cpu: self, target, source, rate });
    }

    fn time_operations(&mut self, on: bool) {
        self.profiler.set_enabled(on);
    }

    fn operation_times(&self) -> Vec<(&'static str, Duration)> {
        self.profiler.totals()
    }
}
