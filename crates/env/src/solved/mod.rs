//! Tasks whose best policy and its value are known in closed form.

mod chain;
mod lqr;

pub use chain::Chain;
pub use lqr::Lqr;
