//! What the updates of both loops are made of.

mod averages;
mod descent;

pub use averages::Averages;
pub use descent::Descent;
