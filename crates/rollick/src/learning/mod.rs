//! What the updates of every loop are made of.

mod averages;
mod checksum;
mod descent;
mod readout;

use rollick_graph::NO_ROW;

pub use averages::Averages;
pub use checksum::Checksum;
pub use descent::Descent;
pub use readout::Readout;

/// The rows of a batch without its padding.
pub fn valid(rows: &[u32]) -> impl Iterator<Item = usize> + Clone {
    rows.iter().filter(|&&row| row != NO_ROW).map(|&row| row as usize)
}
