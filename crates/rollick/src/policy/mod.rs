//! A finished policy: acting with it, and its file.

mod choice;
mod design;
mod file;
mod gradient;
mod memory;
mod single;
mod trained;

pub use choice::Choice;
pub use design::PolicyDesign;
pub use file::{POLICY, Saved, WRAPPERS};
pub use memory::Memory;
pub use trained::Policy;
