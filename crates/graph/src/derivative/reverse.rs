//! Reverse mode: how one result depends on many inputs.

use super::take::Taken;
use super::terms::{IN_A_FUNCTION, SECOND_ORDER, pad_with_zeros, share_of_largest, sum, zeros};
use super::{elementwise, recurrence};
use crate::graph::derivative_op;
use crate::tape::{self, Mode};
use crate::{Op, Reduction, Shape, Tensor};

/// The gradient of the scalar `loss` with respect to each of `inputs`.
///
/// Derivatives are first-order: a loss must not be computed from other gradients.
#[track_caller]
pub fn gradients(loss: Tensor, inputs: &[Tensor]) -> Vec<Tensor> {
    if tape::mode() == Mode::Function {
        tape::fail(IN_A_FUNCTION.into());
        return inputs.to_vec();
    }
    assert_eq!(loss.shape(), Shape::new(false, &[]), "a loss is a scalar; take its batch_mean()");

    let nodes: Vec<_> = (0..=loss.id).map(|id| Tensor::at(id).node()).collect();
    let mut depends_on_inputs = Vec::with_capacity(nodes.len());
    for (id, node) in nodes.iter().enumerate() {
        let is_input = inputs.iter().any(|input| input.id == id);
        depends_on_inputs
            .push(is_input || node.inputs.iter().any(|&input| depends_on_inputs[input]));
    }

    let mut totals: Vec<Option<Tensor>> = vec![None; nodes.len()];
    let mut taken = vec![Taken::default(); nodes.len()];
    totals[loss.id] = Some(1.0.into());
    for (id, node) in nodes.iter().enumerate().rev() {
        totals[id] = sum([totals[id], taken[id].gradient(node.shape)]);
        let Some(gradient) = totals[id] else { continue };
        if let Op::Take(positions) = &node.op {
            if depends_on_inputs[node.inputs[0]] {
                taken[node.inputs[0]].add(positions, gradient);
            }
            continue;
        }
        let operands: Vec<_> = node.inputs.iter().map(|&input| Tensor::at(input)).collect();

        // Weights come before the input, so that the input's gradient is fresh in cache when used.
        for (which, &input) in node.inputs.iter().enumerate().rev() {
            if depends_on_inputs[input]
                && let Some(part) = pull_back(&node.op, &operands, Tensor::at(id), which, gradient)
            {
                totals[input] = sum([totals[input], Some(part)]);
            }
        }
    }

    let total = |input: &Tensor| totals.get(input.id).copied().flatten();
    inputs.iter().map(|input| total(input).unwrap_or_else(|| zeros(input.shape))).collect()
}

/// The share of `result`'s gradient `g` that goes to operand number `which`, if any does.
fn pull_back(
    op: &Op,
    operands: &[Tensor],
    result: Tensor,
    which: usize,
    g: Tensor,
) -> Option<Tensor> {
    let x = operands[which];
    let shaped_like_x = |op, operands: &[Tensor]| Tensor::apply_with_dims(op, operands, x.dims());
    let through_layer = |to_input, to_weight| match which {
        0 => shaped_like_x(to_input, &[g, operands[1]]),
        1 => shaped_like_x(to_weight, &[g, operands[0]]),
        _ => g.sum_leading_axes(x.dims()).batch_sum(),
    };

    Some(match *op {
        Op::Unary(_) | Op::Binary(_) | Op::Select => {
            elementwise::chain(op, operands, result, which, g)?
        }

        Op::Reshape => g.reshape(x.dims()),
        Op::SwapAxes => g.swap_axes(),
        Op::Expand(axis) => g.reduce(Reduction::Sum, axis),
        Op::Repeat => g.sum_leading_axes(x.dims()).batch_sum(),
        Op::SumRows | Op::Reduce(Reduction::Sum, _) => g.broadcast_to(x.shape),
        Op::Reduce(Reduction::Max, axis) => g * share_of_largest(x, result, axis),
        Op::Slice(start) => pad_with_zeros(g, start, x.shape.width()),
        Op::Concat => {
            let start = operands[..which].iter().map(|part| part.shape.width()).sum();
            g.slice(start, x.shape.width())
        }

        Op::Linear => through_layer(Op::LinearBack, Op::SumOuter),
        Op::MatMul([of_a, of_b]) => match (which, [of_a, of_b][which]) {
            (0, false) => g.matmul(operands[1], [false, !of_b]),
            (0, true) => operands[1].matmul(g, [of_b, true]),
            (_, false) => operands[0].matmul(g, [!of_a, false]),
            (_, true) => g.matmul(operands[0], [true, of_a]),
        },
        Op::Conv(stride) => through_layer(Op::ConvBack(stride), Op::SumPatches(stride)),
        Op::Pad(border) => shaped_like_x(Op::Crop(border), &[g]),
        Op::Pool(window) if which == 0 => shaped_like_x(Op::PoolBack(window), &[g, operands[1]]),
        Op::Standardize => shaped_like_x(Op::StandardizeBack, &[g, x]),
        Op::Recur(cell) => recurrence::pull_back(cell, operands, which, g)?,

        Op::StopGradient | Op::Reduce(Reduction::ArgMax, _) => return None,
        Op::Pool(_) | Op::Unroll(_) => return None,
        Op::Column(_) | Op::Variable(_) | Op::Constant(_) | Op::RowCount => return None,
        Op::Take(_) => unreachable!("all that is taken from a tensor is pulled back together"),
        derivative_op!() => panic!("{SECOND_ORDER}"),
    })
}
