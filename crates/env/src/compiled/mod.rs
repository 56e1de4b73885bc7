//! Environments in machine code, behind the C interface of `include/rollick.h`.
#![allow(unsafe_code)]

mod dynamics;
mod generator;
mod layout;
mod library;

pub use dynamics::{Code, Compiled, Functions};
pub use generator::Generator;
pub use layout::Layout;
pub use library::is_library;
