//! The part of a Bellman target that is on the next observations. Those are other rows than the
//! transitions', so it is a program of its own, and the host gives each transition its result.

use rollick_graph::{Blueprint, Column, Element, Executor, Program, Rows, Tensor, Values};

use super::batch::BatchColumns;
use crate::algorithm::off_policy::Update;
use crate::experience::Minibatch;
use crate::learning::valid;

pub struct Bootstrap {
    pub program: Program,
    /// The values at the rows that are bootstrapped from, and at each transition's row.
    columns: [Column; 2],
    buffers: [Vec<f32>; 2],
}

impl Bootstrap {
    /// An update that asks for no such values has none.
    pub fn declare(
        blueprint: &mut Blueprint,
        batch: &BatchColumns,
        update: &Update<'_>,
    ) -> Option<Self> {
        let trace = |found: &mut dyn FnMut(Tensor)| {
            batch.trace_target(update, &mut |value| {
                let values = value(&batch.encoded());
                found(values);
                values
            });
        };

        let mut shape = None;
        Blueprint::default().program(1, |_| trace(&mut |values| shape = Some(values.shape())));
        let shape = shape?;
        let columns = [(); 2].map(|()| blueprint.column(Element::F32, shape.dims(), batch.rows));
        let program = blueprint.sequence_program(batch.sequences, batch.target_length, |outputs| {
            trace(&mut |values| outputs.store(columns[0], values));
        });
        Some(Self { program, columns, buffers: Default::default() })
    }

    /// The numbers that follow a transition.
    pub fn width(&self) -> usize {
        self.columns[0].shape().size()
    }

    /// What follows each transition.
    pub fn read(&self) -> Tensor {
        self.columns[1].read()
    }

    pub fn run(&mut self, executor: &mut dyn Executor, batch: &Minibatch) {
        let (width, [values, following]) = (self.width(), &mut self.buffers);
        values.resize(width * batch.rewards.len(), 0.0);
        executor.run(self.program, Rows::Indices(&batch.target_rows));
        executor.read_rows(self.columns[0], 0, values);

        following.clear();
        following.resize(values.len(), 0.0);
        for row in valid(&batch.rows).filter(|&row| batch.discounts[row] > 0.0) {
            let next = &values[batch.bootstrap_rows[row] as usize * width..][..width];
            following[row * width..][..width].copy_from_slice(next);
        }
        executor.write_rows(self.columns[1], 0, Values::F32(following));
    }
}
