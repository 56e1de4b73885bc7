//! Statistics that add up inside the executor over an update, and are read back once.

use rollick_graph::{Blueprint, Executor, Outputs, Tensor, Variable};

use crate::log::Metrics;

const CAPACITY: usize = 32;

/// The means of named scalars over the runs of one program.
pub struct Averages {
    /// The number of runs, then each statistic's total.
    totals: Variable,
    names: Vec<String>,
}

impl Averages {
    pub fn declare(blueprint: &mut Blueprint) -> Self {
        Self { totals: blueprint.scratch(&[CAPACITY]), names: Vec::new() }
    }

    /// Makes the program being traced add to these statistics.
    pub fn track(&mut self, outputs: &mut Outputs<'_>, statistics: &[(impl ToString, Tensor)]) {
        assert!(statistics.len() < CAPACITY, "a loss has fewer than {CAPACITY} statistics");
        self.names = statistics.iter().map(|(name, _)| name.to_string()).collect();

        let mut parts = vec![Tensor::constant(&[1.0])];
        parts.extend(statistics.iter().map(|(_, value)| value.flatten()));
        parts.push(Tensor::constant(&[0.0; CAPACITY][parts.len()..]));
        outputs.assign(self.totals, self.totals.read() + Tensor::concat(&parts));
    }

    pub fn clear(&self, executor: &mut dyn Executor) {
        executor.write(self.totals, &[0.0; CAPACITY]);
    }

    pub fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        let totals = executor.to_vec(self.totals);
        for (name, total) in self.names.iter().zip(&totals[1..]) {
            metrics.set(name, total / totals[0]);
        }
    }
}
