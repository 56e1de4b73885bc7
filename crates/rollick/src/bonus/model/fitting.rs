//! Gradient steps on a model's loss.

use rand::seq::SliceRandom;
use rollick_graph::{Adam, Executor, Group, Optimizer, Program, Rows, Tensor};

use crate::Result;
use crate::bonus::Tools;
use crate::bonus::active::diverged;
use crate::bonus::setup::Setup;
use crate::learning::Averages;
use crate::log::Metrics;

/// A loss with its optimiser, and the statistics of its steps.
pub struct Fitting {
    table: String,
    program: Program,
    optimizer: Option<(Optimizer, f64)>,
    averages: Averages,
}

impl Fitting {
    /// `measure` traces named scalars, of which the first is the loss. With no `weights`, as when
    /// the policy's optimiser has them, a step only measures.
    pub fn declare(
        setup: &mut Setup<'_, '_>,
        name: &str,
        weights: &[Group],
        (adam, learning_rate): (Adam, f64),
        rows: usize,
        measure: impl FnOnce() -> Vec<(&'static str, Tensor)>,
    ) -> Self {
        let (table, blueprint) = (setup.table.to_owned(), setup.blueprint());
        let optimizer = (!weights.is_empty()).then(|| {
            (blueprint.optimizer(&format!("{table}.{name}"), weights, adam), learning_rate)
        });
        let mut averages = Averages::declare(blueprint);

        let program = blueprint.program(rows, |outputs| {
            let statistics = measure();
            if let Some((optimizer, _)) = optimizer {
                outputs.gradients(optimizer, statistics[0].1);
            }
            averages.track(outputs, &statistics);
        });
        Self { table, program, optimizer, averages }
    }

    /// One step on the first `rows` rows of its columns.
    pub fn step(&self, executor: &mut dyn Executor, rows: usize) -> Result<()> {
        executor.run(self.program, Rows::Range(0..rows));
        match self.optimizer.map(|(adam, rate)| executor.descend(adam, rate)) {
            Some(norm) if norm.has_overflowed() => Err(diverged(&self.table, "its gradient")),
            _ => Ok(()),
        }
    }

    /// Notes the means over the steps since the last call.
    pub fn conclude(&self, executor: &mut dyn Executor, notes: &mut Metrics) {
        self.averages.report(executor, notes);
        self.averages.clear(executor);
    }
}

/// Gives `step` the minibatches of some passes over the items, each pass in a new order.
pub fn in_passes<T: Copy>(
    tools: &mut Tools<'_>,
    items: &[T],
    (passes, batch_size): (usize, usize),
    mut step: impl FnMut(&mut Tools<'_>, &[T]) -> Result<()>,
) -> Result<()> {
    let mut order = items.to_vec();
    (0..passes).try_for_each(|_| {
        order.shuffle(tools.random);
        order.chunks(batch_size).try_for_each(|minibatch| step(tools, minibatch))
    })
}
