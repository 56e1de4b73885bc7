//! Reverse-mode derivatives, traced as further operations.

use crate::{Binary, Op, Reduction, Shape, Tensor, Unary, trace};

/// The gradient of the scalar `loss` with respect to each of `inputs`.
///
/// Derivatives are first-order: a loss must not be computed from other gradients.
#[track_caller]
pub fn gradients(loss: Tensor, inputs: &[Tensor]) -> Vec<Tensor> {
    assert_eq!(loss.shape(), Shape::new(false, &[]), "a loss is a scalar; take its batch_mean()");

    let nodes: Vec<_> = (0..=loss.id).map(|id| trace::node(trace::tensor(id))).collect();
    let mut depends_on_inputs = Vec::with_capacity(nodes.len());
    for (id, node) in nodes.iter().enumerate() {
        let is_input = inputs.iter().any(|input| input.id == id);
        depends_on_inputs
            .push(is_input || node.inputs.iter().any(|&input| depends_on_inputs[input]));
    }

    let mut totals: Vec<Option<Tensor>> = vec![None; nodes.len()];
    totals[loss.id] = Some(1.0.into());
    for (id, node) in nodes.iter().enumerate().rev() {
        let Some(gradient) = totals[id] else { continue };
        let operands: Vec<_> = node.inputs.iter().map(|&input| trace::tensor(input)).collect();

        // Weights come before the input, so that the input's gradient is fresh in cache when used.
        for (which, &input) in node.inputs.iter().enumerate().rev() {
            if depends_on_inputs[input]
                && let Some(part) =
                    pull_back(&node.op, &operands, trace::tensor(id), which, gradient)
            {
                totals[input] = Some(totals[input].map_or(part, |total| total + part));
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
    Some(match *op {
        Op::Unary(op) => pull_back_unary(op, x, result, g)?,
        Op::Binary(op) => pull_back_binary(op, (operands[0], operands[1]), result, which, g)?,
        Op::Select => match which {
            0 => return None,
            1 => operands[0].select(g, 0.0),
            _ => operands[0].select(0.0, g),
        },

        Op::Reshape => g.reshape(x.dims()),
        Op::Expand(axis) => g.reduce(Reduction::Sum, axis),
        Op::Repeat => g.batch_sum(),
        Op::SumRows | Op::Reduce(Reduction::Sum, _) => g.broadcast_to(x.shape),
        Op::Reduce(Reduction::Max, axis) => {
            let is_largest = x.equal(result);
            is_largest * (g / is_largest.reduce(Reduction::Sum, axis))
        }
        Op::Slice(start) => pad(g, start, x.shape.width()),
        Op::Concat => {
            let start = operands[..which].iter().map(|part| part.shape.width()).sum();
            g.slice(start, x.shape.width())
        }

        Op::Linear => match which {
            0 => trace::push(Op::LinearBack, &[g, operands[1]], x.shape),
            1 => trace::push(Op::SumOuter, &[g, operands[0]], x.shape),
            _ => sum_leading_axes(g.batch_sum()),
        },

        Op::StopGradient | Op::Reduce(Reduction::ArgMax, _) => return None,
        Op::Column(_) | Op::Variable(_) | Op::Constant(_) | Op::RowCount => return None,
        Op::LinearBack | Op::SumOuter => panic!("{SECOND_ORDER}"),
    })
}

fn pull_back_unary(op: Unary, x: Tensor, y: Tensor, g: Tensor) -> Option<Tensor> {
    Some(match op {
        Unary::Neg => -g,
        Unary::Abs => g * ((-x).less(0.0) - x.less(0.0)),
        Unary::Exp => g * y,
        Unary::Log => g / x,
        Unary::Sqrt => g / (y + y),
        Unary::Tanh => g.binary(Binary::TanhBack, y),
        Unary::Sigmoid => g * y * (1.0 - y),
        Unary::Softplus => g * x.sigmoid(),
        Unary::Relu => g.binary(Binary::ReluBack, y),
        Unary::Round => return None,
    })
}

fn pull_back_binary(
    op: Binary,
    (a, b): (Tensor, Tensor),
    y: Tensor,
    which: usize,
    g: Tensor,
) -> Option<Tensor> {
    Some(match (op, which) {
        (Binary::Add, _) | (Binary::Sub, 0) => g,
        (Binary::Sub, _) => -g,
        (Binary::Mul, 0) => g * b,
        (Binary::Mul, _) => g * a,
        (Binary::Div, 0) => g / b,
        (Binary::Div, _) => -(g / b) * y,
        (Binary::Min | Binary::Max, 0) => y.equal(a).select(g, 0.0),
        (Binary::Min | Binary::Max, _) => y.equal(a).select(0.0, g),
        (Binary::Less | Binary::Equal, _) => return None,
        (Binary::TanhBack | Binary::ReluBack, _) => panic!("{SECOND_ORDER}"),
    })
}

const SECOND_ORDER: &str = "cannot differentiate a gradient; apply stop_gradient() to it";

fn zeros(shape: Shape) -> Tensor {
    Tensor::from(0.0).broadcast_to(shape)
}

/// `part` at `start` of a last axis of `width` zeros.
fn pad(part: Tensor, start: usize, width: usize) -> Tensor {
    let gap = |len| (len > 0).then(|| zeros(part.shape.with_axis(part.shape.last_axis(), len)));
    let parts = [gap(start), Some(part), gap(width - start - part.shape.width())];
    Tensor::concat(&parts.into_iter().flatten().collect::<Vec<_>>())
}

fn sum_leading_axes(x: Tensor) -> Tensor {
    let width = x.shape.width();
    match x.dims() {
        [_] => x,
        _ => x.reshape(&[x.shape.size() / width, width]).reduce(Reduction::Sum, 0).flatten(),
    }
}
