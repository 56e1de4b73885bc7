//! Trace a tensor computation once, differentiate it, and replay it without allocating.
//!
//! A [`Blueprint`] declares variables, columns of data and programs, and allocates nothing.
//! An [`Executor`] built from it owns the memory and runs the programs. A [`Function`] is a
//! piece of graph that can be stored, and called in any program.
//!
//! ```
//! use rollick_graph::{Adam, Blueprint, Cpu, Element, Executor, Rows, Values};
//!
//! let mut blueprint = Blueprint::default();
//! let line = blueprint.group("line");
//! let slope = blueprint.variable(line, "slope", &[]);
//! let adam = blueprint.optimizer("adam", &[line], Adam::default());
//! let x = blueprint.column(Element::F32, &[], 3);
//! let y = blueprint.column(Element::F32, &[], 3);
//! let fit = blueprint.program(3, |outputs| {
//!     let error = slope.read() * x.read() - y.read();
//!     outputs.gradients(adam, error.square().batch_mean());
//! });
//!
//! let mut cpu = Cpu::new(&blueprint, 1);
//! cpu.write_rows(x, 0, Values::F32(&[1.0, 2.0, 3.0]));
//! cpu.write_rows(y, 0, Values::F32(&[2.0, 4.0, 6.0]));
//! for _ in 0..500 {
//!     cpu.run(fit, Rows::Range(0..3));
//!     cpu.descend(adam, 0.05);
//! }
//! assert!((cpu.scalar(slope) - 2.0).abs() < 1e-3);
//! ```

mod blueprint;
mod cell;
mod cpu;
mod derivative;
mod error;
mod executor;
mod function;
#[cfg(feature = "gpu")]
mod gpu;
mod graph;
mod handle;
mod inference;
mod layout;
mod matmul;
mod optimizer;
mod outputs;
mod profiler;
mod schedule;
mod shape;
mod tape;
mod tensor;
#[cfg(test)]
mod tests;

pub use blueprint::Blueprint;
pub use cell::Cell;
pub use cpu::{Cpu, SimdLevel};
pub use derivative::{gradients, tangents};
pub use error::GraphError;
pub use executor::{Executor, Fault, NO_ROW, Norm, Rows, Values};
pub use function::{Argument, Function, Signature};
#[cfg(feature = "gpu")]
pub use gpu::{Adapter, Gpu};
pub use graph::{Binary, Graph, Node, NodeId, Op, Reduction, Unary, Window};
pub use handle::{Column, Element, Group, Optimizer, Program, Variable};
pub use matmul::MatMulLayout;
pub use optimizer::{Adam, RmsProp, Rule};
pub use outputs::Outputs;
pub use shape::Shape;
pub use tensor::Tensor;
