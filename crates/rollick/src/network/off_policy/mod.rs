//! The networks of off-policy learners, which act greedily and explore by adding noise.
//!
//! A continuous action is *raw* between −1 and 1, and a discrete one is its index.

mod actor;
mod actor_and_critics;
mod interface;
mod module;
mod noise;
mod q;
mod quadratic;
mod range;
mod sale;
#[cfg(test)]
mod tests;

pub use actor::{Actor, Weights};
pub use actor_and_critics::ActorAndCritics;
pub use interface::OffPolicyNetwork;
pub use module::ModuleNetwork;
pub use q::QNetwork;
pub use quadratic::{Parabola, Quadratic};
pub use sale::Sale;
