//! Runs a layer's three products on a block, each with the kernel that was planned for it.

use std::cell::Cell;

use pulp::Simd;

use super::kernels::bfloat16::Paired;
use super::kernels::conv::Conv;
use super::kernels::few_rows::{self, FewRows};
use super::kernels::linear::{self, Matrix};
use super::kernels::{Lines, Multiplier, Vectors};
use super::operands::Block;
use super::plan::{Instruction, Kernel};
use crate::Op;

/// The forward product, or the gradient of its input.
pub fn through_weights<S: Simd>(block: &Block<S>, instruction: &Instruction) {
    let (x, weight) = (block.lines(&instruction.inputs[0]), block.matrix(&instruction.inputs[1]));
    match instruction.kernel {
        Kernel::MayHaveFewRows(index) if block.has_few_rows => {
            on_few_rows(block, instruction, block.packed.get(index));
        }
        Kernel::Paired(index) => {
            let paired = Paired::new(block.simd);
            let x =
                Lines::new(paired.elements(x.vectors, block.workspace(instruction)), x.width / 2);
            let pairs_elements = matches!(instruction.op, Op::Linear | Op::ConvBack(_));
            let width = if pairs_elements { weight.width / 2 } else { weight.width };
            multiply(
                paired,
                block,
                instruction,
                x,
                Matrix { values: block.packed.get(index), width },
            );
        }
        _ => multiply(block.simd, block, instruction, x, weight),
    }
}

/// Adds the gradient of the weights to `total`.
pub fn sum_over_rows<S: Simd>(block: &Block<S>, instruction: &Instruction, total: &mut [f32]) {
    let ([g, x], workspace) =
        ([0, 1].map(|i| &instruction.inputs[i]), block.workspace(instruction));
    if instruction.kernel == Kernel::PairedTiles {
        let paired = Paired::new(block.simd);
        let g = paired.tiles(block.by_tile(g), workspace);
        let x = paired.tiles(block.by_tile(x), &workspace[g.len()..]);
        sum(paired, instruction, g, x, &workspace[g.len() + x.len()..], total);
    } else {
        sum(block.simd, instruction, block.vectors(g), block.vectors(x), workspace, total);
    }
}

fn multiply<S: Simd>(
    multiplier: impl Multiplier<S>,
    block: &Block<S>,
    instruction: &Instruction,
    x: Lines<S>,
    weight: Matrix,
) {
    let (y, bias) = (block.lines(&instruction.output), block.bias(instruction, 2));
    let epilogue = instruction.epilogue.map(|result| block.lines(&result));
    match instruction.op {
        Op::Linear => linear::forward(multiplier, x, weight, bias, epilogue, y),
        Op::LinearBack => linear::back(multiplier, x, weight, epilogue, y),
        Op::Conv(_) => {
            conv(instruction).forward(
                multiplier,
                x.vectors,
                weight.values,
                bias,
                epilogue,
                y.vectors,
            );
        }
        _ => conv(instruction).back(multiplier, x.vectors, weight.values, y.vectors),
    }
}

fn on_few_rows<S: Simd>(block: &Block<S>, instruction: &Instruction, weights: &[f32]) {
    let (x, y) = (block.lines(&instruction.inputs[0]), block.lines(&instruction.output));
    let mut squares = [block.simd.splat_f32s(0.0); few_rows::WORKSPACE];
    let layer = FewRows {
        squares: Cell::from_mut(&mut squares[..]).as_slice_of_cells(),
        simd: block.simd,
        rows: block.tiles.sequences(),
        weights,
        bias: block.bias(instruction, 2),
        epilogue: instruction.epilogue.map(|result| block.lines(&result)),
    };
    match instruction.op {
        Op::Linear => {
            (0..x.count).for_each(|line| layer.forward(x.only(line..line + 1), y.line(line)))
        }
        _ => conv(instruction).forward_on_few_rows(layer, x.vectors, y.vectors),
    }
}

fn sum<S: Simd>(
    multiplier: impl Multiplier<S>,
    instruction: &Instruction,
    g: Vectors<S>,
    x: Vectors<S>,
    workspace: Vectors<S>,
    total: &mut [f32],
) {
    let lines =
        |vectors, which: usize| Lines::new(vectors, instruction.inputs[which].shape.width());
    match instruction.op {
        Op::SumOuter => linear::sum_outer(multiplier, lines(g, 0), lines(x, 1), workspace, total),
        _ => conv(instruction).sum_patches(multiplier, g, x, workspace, total),
    }
}

fn conv(Instruction { op, inputs, output, kernel, .. }: &Instruction) -> Conv {
    let (first, second, output) = (inputs[0].shape, inputs[1].shape, output.shape);
    match (op, matches!(kernel, Kernel::Paired(_))) {
        (&Op::Conv(stride), false) => Conv::new(first, second, output, stride),
        (&Op::Conv(stride), true) => Conv::new(first, second, output, stride).of_paired_inputs(),
        (&Op::ConvBack(stride), false) => Conv::new(output, second, first, stride),
        (&Op::ConvBack(stride), true) => {
            Conv::new(output, second, first, stride).of_paired_outputs()
        }
        (&Op::SumPatches(stride), _) => Conv::new(second, output, first, stride),
        _ => unreachable!("{op:?} is no convolution"),
    }
}
