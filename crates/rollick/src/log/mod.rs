//! What a run measures of itself.

mod histogram;
mod metrics;
mod timeline;

pub use histogram::{Buckets, Histogram};
pub use metrics::Metrics;
pub use timeline::{Phase, Timeline};
