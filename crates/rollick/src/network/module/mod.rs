//! Users' PyTorch code, as graphs: layers, losses, bonuses and algorithms.
//!
//! The Python package translates a module once, when a run is set up. Files hold the graphs and
//! never the code, so all that follows needs neither PyTorch nor the user's file.

mod method;
mod request;
mod training;
mod translated;

pub use method::Method;
pub use request::{Field, LeafInput, ModuleRequest, Observed, Role, Scaling};
pub use training::Training;
pub use translated::{FindModule, Module, Modules};
