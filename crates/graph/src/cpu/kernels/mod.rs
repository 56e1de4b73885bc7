//! The arithmetic. Batched operands are `[tile][element]` vectors whose lanes are rows.

/// Compiles `$body` with the instructions of `$simd` enabled. Whatever it calls must be
/// `#[inline(always)]` to share them.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        $crate::cpu::kernels::vectorize_once(
            $simd,
            #[inline(always)]
            move || $body,
        )
    };
}

mod axis;
pub mod conv;
pub mod descent;
mod elementwise;
mod image;
pub mod linear;
mod lines;
mod math;
mod outer;
mod product;
pub mod recurrence;
pub mod rows;
mod standardize;
pub mod table;
mod transpose;
mod vector;

use std::cell::Cell;

use pulp::Simd;

pub use lines::Lines;

use super::plan::{Instruction, Place};
use crate::Op;

pub type Vectors<'a, S> = &'a [Cell<<S as Simd>::f32s>];

/// The bound makes `body` a plain `FnOnce`. Any other closure is called through a shim, which the
/// compiler may leave out of line, without the instructions and fifty times slower.
#[inline(always)]
fn vectorize_once<S: Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}

/// Runs an operation that works within each row, on the memory that `find` gives for a place.
pub fn compute<'a, S: Simd>(
    simd: S,
    instruction: &Instruction,
    find: impl Fn(&Place) -> Vectors<'a, S>,
) {
    let Instruction { op, inputs, output, .. } = instruction;
    let input = |which: usize| find(&inputs[which]);
    let out = find(output);
    let slice = |start: usize| {
        axis::copy(simd, (&input(0)[start..], inputs[0].shape.width()), (out, output.shape.width()))
    };

    match *op {
        Op::Unary(op) => elementwise::unary(simd, op, input(0), out),
        Op::Binary(op) => elementwise::binary(simd, op, input(0), input(1), out),
        Op::Select => elementwise::select(simd, input(0), input(1), input(2), out),
        Op::Expand(axis) => axis::expand(simd, axis::Axis::of(output.shape, axis), input(0), out),
        Op::Reduce(op, axis) => {
            axis::reduce(simd, op, axis::Axis::of(inputs[0].shape, axis), input(0), out)
        }
        Op::SwapAxes => axis::swap(simd, inputs[0].shape, input(0), out),
        Op::Standardize => standardize::forward(simd, output.shape.width(), input(0), out),
        Op::StandardizeBack => {
            standardize::back(simd, output.shape.width(), input(0), input(1), out)
        }
        Op::Pad(border) => image::pad(simd, border, inputs[0].shape, input(0), out),
        Op::Crop(border) => image::crop(simd, border, output.shape, input(0), out),
        Op::Pool(window) => {
            let pool = image::Pool { window, input: inputs[1].shape, output: output.shape };
            pool.forward(simd, input(0), input(1), out);
        }
        Op::PoolBack(window) => {
            let pool = image::Pool { window, input: output.shape, output: inputs[0].shape };
            pool.back(simd, input(0), input(1), out);
        }
        Op::Recur(_) => slice(0),
        Op::Slice(start) => slice(start),
        Op::Concat => {
            let mut start = 0;
            for part in inputs {
                axis::copy(
                    simd,
                    (find(part), part.shape.width()),
                    (&out[start..], output.shape.width()),
                );
                start += part.shape.width();
            }
        }
        _ => unreachable!("{op:?} does not work within a row"),
    }
}
