//! The arithmetic. Batched operands are `[tile][element]` vectors whose lanes are rows.

#[macro_use]
mod vectorize;

pub mod axis;
pub mod bfloat16;
pub mod conv;
pub mod descent;
pub mod elementwise;
pub mod few_rows;
pub mod image;
mod kept;
pub mod linear;
mod lines;
mod math;
pub mod matmul;
mod multiplier;
mod outer;
pub mod pack;
mod product;
pub mod recurrence;
pub mod rows;
pub mod standardize;
pub mod table;
mod transpose;
mod vector;

pub use kept::Kept;
pub use lines::Lines;
pub use multiplier::Multiplier;
pub use product::Epilogue;
pub use vector::Vectors;
