//! Picks the kernel for an operation that works within each row.

use pulp::Simd;

use super::kernels::{Vectors, axis, elementwise, image, matmul, standardize};
use super::plan::{Instruction, Place};
use crate::{MatMulLayout, Op};

/// Runs an instruction on the memory that `find` gives for a place.
pub fn compute<'a, S: Simd>(
    simd: S,
    instruction: &Instruction,
    find: impl Fn(&Place) -> Vectors<'a, S>,
) {
    let Instruction { op, inputs, output, .. } = instruction;
    let input = |which: usize| find(&inputs[which]);
    let operand = |which: usize| elementwise::Operand::Vectors(input(which));
    let out = find(output);
    let slice = |start: usize| {
        axis::copy(simd, (&input(0)[start..], inputs[0].shape.width()), (out, output.shape.width()))
    };

    match *op {
        Op::Unary(op) => elementwise::unary(simd, op, input(0), out),
        Op::Binary(op) => elementwise::binary(simd, op, [0, 1].map(operand), out),
        Op::Select => elementwise::select(simd, [0, 1, 2].map(operand), out),
        Op::Expand(axis) => axis::expand(simd, axis::Axis::of(output.shape, axis), input(0), out),
        Op::Reduce(op, axis) => {
            axis::reduce(simd, op, axis::Axis::of(inputs[0].shape, axis), input(0), out)
        }
        Op::SwapAxes => axis::swap(simd, inputs[0].shape, input(0), out),
        Op::Take(ref positions) => {
            axis::take(simd, positions, inputs[0].shape.size(), input(0), out)
        }
        Op::MatMul(transposed) => {
            let layout = MatMulLayout::new(transposed, inputs[0].shape, output.shape);
            matmul::forward(simd, layout, input(0), input(1), out);
        }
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
