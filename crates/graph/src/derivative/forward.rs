//! Forward mode: how many results change along one direction. `None` is a tangent of zero.

use super::terms::{IN_A_FUNCTION, SECOND_ORDER, share_of_largest, sum, zeros};
use super::{elementwise, recurrence};
use crate::graph::derivative_op;
use crate::tape::{self, Mode};
use crate::{Op, Reduction, Tensor};

/// The rate at which each of `outputs` changes while inputs move. `directions` pairs each input
/// that moves with its direction.
///
/// Derivatives are first-order: apply `stop_gradient()` to a tangent before it enters a loss.
#[track_caller]
pub fn tangents(outputs: &[Tensor], directions: &[(Tensor, Tensor)]) -> Vec<Tensor> {
    if tape::mode() == Mode::Function {
        tape::fail(IN_A_FUNCTION.into());
        return outputs.to_vec();
    }
    for (input, direction) in directions {
        assert_eq!(input.shape, direction.shape, "an input and its direction differ in shape");
    }

    let len = outputs.iter().map(|output| output.id + 1).max().unwrap_or(0);
    let nodes: Vec<_> = (0..len).map(|id| Tensor::at(id).node()).collect();
    let mut moves_outputs = vec![false; len];
    outputs.iter().for_each(|output| moves_outputs[output.id] = true);
    for (id, node) in nodes.iter().enumerate().rev() {
        if moves_outputs[id] && node.op != Op::StopGradient {
            node.inputs.iter().for_each(|&input| moves_outputs[input] = true);
        }
    }

    let mut totals: Vec<Option<Tensor>> = vec![None; len];
    for (id, node) in nodes.iter().enumerate().filter(|&(id, _)| moves_outputs[id]) {
        let operands: Vec<_> = node.inputs.iter().map(|&input| Tensor::at(input)).collect();
        let tangents: Vec<_> = node.inputs.iter().map(|&input| totals[input]).collect();
        if tangents.iter().any(Option::is_some) {
            totals[id] = push_forward(&node.op, &operands, Tensor::at(id), &tangents);
        }

        for &(_, direction) in directions.iter().filter(|(input, _)| input.id == id) {
            totals[id] = sum([totals[id], Some(direction)]);
        }
    }
    outputs.iter().map(|output| totals[output.id].unwrap_or_else(|| zeros(output.shape))).collect()
}

/// The tangent of `result`, given those of its operands, of which at least one is not zero.
fn push_forward(
    op: &Op,
    operands: &[Tensor],
    result: Tensor,
    tangents: &[Option<Tensor>],
) -> Option<Tensor> {
    let apply = |operands: &[Tensor]| Tensor::apply_with_dims(op.clone(), operands, result.dims());
    let (x, dx) = (operands[0], tangents[0]);

    match *op {
        Op::Unary(_) | Op::Binary(_) | Op::Select => sum((0..operands.len())
            .map(|which| elementwise::chain(op, operands, result, which, tangents[which]?))),

        // These are linear in their first operand, and so are their own rule.
        Op::Reshape
        | Op::SwapAxes
        | Op::Expand(_)
        | Op::Repeat
        | Op::SumRows
        | Op::Reduce(Reduction::Sum, _)
        | Op::Slice(_)
        | Op::Take(_)
        | Op::Pad(_)
        | Op::Pool(_) => Some(apply(&[&[dx?], &operands[1..]].concat())),

        Op::Reduce(Reduction::Max, axis) => {
            Some((dx? * share_of_largest(x, result, axis)).reduce(Reduction::Sum, axis))
        }
        Op::Concat => {
            let parts = operands.iter().zip(tangents);
            let parts = parts.map(|(part, tangent)| tangent.unwrap_or_else(|| zeros(part.shape)));
            Some(apply(&parts.collect::<Vec<_>>()))
        }

        Op::Linear | Op::Conv(_) => {
            let d_bias = tangents.get(2).copied().flatten();
            let from_parameters = match tangents[1] {
                Some(d_weight) => Some(apply(&[&[x, d_weight], d_bias.as_slice()].concat())),
                None => d_bias.map(|d_bias| d_bias.broadcast_to(result.shape)),
            };
            sum([from_parameters, dx.map(|dx| apply(&[dx, operands[1]]))])
        }
        Op::MatMul(_) => {
            sum([dx.map(|dx| apply(&[dx, operands[1]])), tangents[1].map(|dy| apply(&[x, dy]))])
        }
        Op::Standardize => Some(Tensor::apply_with_dims(Op::StandardizeBack, &[dx?, x], x.dims())),
        Op::Recur(cell) => recurrence::push_forward(cell, operands, tangents),

        Op::StopGradient | Op::Reduce(Reduction::ArgMax, _) | Op::Unroll(_) => None,
        Op::Column(_) | Op::Variable(_) | Op::Constant(_) | Op::RowCount => None,
        derivative_op!() => panic!("{SECOND_ORDER}"),
    }
}
