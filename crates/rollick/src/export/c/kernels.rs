//! The C functions behind operations that are more than one loop. `$` stands for the file's prefix.

use std::fmt::{self, Display};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kernel {
    Linear,
    MatMul,
    Convolve,
    Pool,
    Standardize,
    Sum,
    Largest,
}

impl Kernel {
    pub fn source(self) -> &'static str {
        match self {
            Self::Linear => include_str!("kernels/linear.c"),
            Self::MatMul => include_str!("kernels/matmul.c"),
            Self::Convolve => include_str!("kernels/convolve.c"),
            Self::Pool => include_str!("kernels/pool.c"),
            Self::Standardize => include_str!("kernels/standardize.c"),
            Self::Sum => include_str!("kernels/sum.c"),
            Self::Largest => include_str!("kernels/largest.c"),
        }
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Linear => "$_linear",
            Self::MatMul => "$_matmul",
            Self::Convolve => "$_convolve",
            Self::Pool => "$_pool",
            Self::Standardize => "$_standardize",
            Self::Sum => "$_sum",
            Self::Largest => "$_largest",
        })
    }
}
