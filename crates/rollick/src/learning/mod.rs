//! What the updates of every loop are made of.

mod averages;
mod checksum;
mod noise;
mod optimizer;
mod row_program;
mod rule;

use rollick_graph::NO_ROW;

pub use averages::Averages;
pub use checksum::Checksum;
pub use noise::Normals;
pub use optimizer::ScheduledOptimizer;
pub use row_program::RowProgram;
pub use rule::{OptimizerConfig, OptimizerKind};

/// The rows of a batch without its padding.
pub fn valid(rows: &[u32]) -> impl Iterator<Item = usize> + Clone {
    rows.iter().filter(|&&row| row != NO_ROW).map(|&row| row as usize)
}
