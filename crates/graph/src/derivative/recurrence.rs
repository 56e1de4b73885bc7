//! The rules for [`Op::Recur`], whose operands are a history, `x`, the weight and any bias.
//!
//! Kernels carry derivatives through time as far as the four pre-activations. These rules connect
//! those to the operands, for all steps at once.

use super::terms::{pad_with_zeros, sum};
use crate::cell::{History, PRE_ACTIVATIONS};
use crate::{Cell, Op, Shape, Tensor};

pub fn pull_back(cell: Cell, operands: &[Tensor], which: usize, g: Tensor) -> Option<Tensor> {
    let (history, weight, size) = (operands[0], operands[2], g.shape.width());
    let dims = [PRE_ACTIVATIONS * size];
    let gates = Tensor::apply_with_dims(Op::RecurBack(cell), &[g, history, weight], &dims);

    Some(match (which, cell) {
        (0, _) => return None,
        (1, Cell::Lstm) => gates,
        (1, Cell::Gru) => Tensor::concat(&[gates.slice(0, 2 * size), gates.slice(3 * size, size)]),
        (2, _) => {
            let factors = [gates.slice(0, cell.gates() * size), previous_h(cell, history, size)];
            Tensor::apply_with_dims(Op::SumOuter, &factors, weight.dims())
        }
        _ => gates.slice(2 * size, size).batch_sum(),
    })
}

pub fn push_forward(
    cell: Cell,
    operands: &[Tensor],
    tangents: &[Option<Tensor>],
) -> Option<Tensor> {
    let (history, weight) = (operands[0], operands[2]);
    let size = weight.shape.width();
    let (width, h_shape) = (PRE_ACTIVATIONS * size, Shape::new(true, &[size]));

    let from_x = tangents[1].map(|dx| match cell {
        Cell::Lstm => dx,
        Cell::Gru => {
            let candidate = pad_with_zeros(dx.slice(2 * size, size), size, 2 * size);
            Tensor::concat(&[dx.slice(0, 2 * size), candidate])
        }
    });
    let from_weight = tangents[2].map(|d_weight| {
        pad_with_zeros(previous_h(cell, history, size).linear(d_weight, None), 0, width)
    });
    let d_bias = tangents.get(3).copied().flatten();
    let from_bias =
        d_bias.map(|d_bias| pad_with_zeros(d_bias.broadcast_to(h_shape), 2 * size, width));

    let gates = sum([from_x, from_weight, from_bias])?;
    Some(Tensor::apply_with_dims(Op::RecurTangent(cell), &[gates, history, weight], &[size]))
}

fn previous_h(cell: Cell, history: Tensor, size: usize) -> Tensor {
    history.slice(History::of(cell, size).previous_h, size)
}
