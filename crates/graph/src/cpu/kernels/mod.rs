//! The arithmetic. Batched operands are `[tile][element]` vectors whose lanes are rows.

#[macro_use]
mod vectorize;

pub mod axis;
pub mod conv;
pub mod descent;
pub mod elementwise;
pub mod image;
pub mod linear;
mod lines;
mod math;
pub mod matmul;
mod outer;
mod product;
pub mod recurrence;
pub mod rows;
pub mod standardize;
pub mod table;
mod transpose;
mod vector;

pub use lines::Lines;
pub use vector::Vectors;
