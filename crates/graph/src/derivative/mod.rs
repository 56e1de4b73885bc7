//! First derivatives in both modes, traced as further operations.

mod elementwise;
mod forward;
mod recurrence;
mod reverse;
mod take;
mod terms;

pub use forward::tangents;
pub use reverse::gradients;
