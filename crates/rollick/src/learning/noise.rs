//! Random numbers for users' code.

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{Blueprint, Column, Element, Executor, Tensor, Values};
use rollick_state::Random;

/// Unit normals for each row of a batch. With a width of 0 it is nothing.
pub struct Normals {
    column: Option<Column>,
    buffer: Vec<f32>,
}

impl Normals {
    pub fn declare(blueprint: &mut Blueprint, width: usize, rows: usize) -> Self {
        let column = (width > 0).then(|| blueprint.batch_column(Element::F32, &[width], rows));
        Self { column, buffer: Vec::new() }
    }

    pub fn read(&self) -> Option<Tensor> {
        self.column.map(Column::read)
    }

    pub fn draw(&mut self, executor: &mut dyn Executor, random: &mut Random, rows: usize) {
        let Some(column) = self.column else { return };
        self.buffer.resize(rows * column.shape().size(), 0.0);
        self.buffer.fill_with(|| random.sample(StandardNormal));
        executor.write_rows(column, 0, Values::F32(&self.buffer));
    }
}
