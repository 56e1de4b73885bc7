//! A plain `f64` interpreter, which shares no code with the planner or the kernels.

mod image;
mod recurrence;

use std::collections::HashMap;

use crate::{Binary, Graph, Node, Op, Reduction, Shape, Unary};

/// Row-major values for each `Op::Column` and `Op::Variable`.
pub type Inputs = HashMap<Op, Vec<f64>>;

/// Every node's value, row-major with the batch axis first. Sequences have `steps` rows.
pub fn evaluate(graph: &Graph, inputs: &Inputs, rows: usize, steps: usize) -> Vec<Vec<f64>> {
    let mut values: Vec<Vec<f64>> = Vec::new();
    for node in &graph.nodes {
        let len = node.shape.size() * if node.shape.is_batched() { rows } else { 1 };
        let operands: Vec<_> =
            node.inputs.iter().map(|&id| (&values[id][..], graph.nodes[id].shape)).collect();

        let value = match node.op {
            Op::Column(_) | Op::Variable(_) => inputs[&node.op].clone(),
            _ => image::evaluate(&node.op, &operands, node.shape, rows)
                .or_else(|| recurrence::evaluate(&node.op, &operands, rows, steps))
                .unwrap_or_else(|| (0..len).map(|at| element(node, &operands, rows, at)).collect()),
        };
        values.push(value);
    }
    values
}

/// An operand's values, with its shape.
type Operand<'a> = (&'a [f64], Shape);

fn element(node: &Node, operands: &[Operand], rows: usize, index: usize) -> f64 {
    let x = |which: usize| operands[which].0;
    let shape = |which: usize| operands[which].1;
    let size = node.shape.size();
    let width = node.shape.dims().last().copied().unwrap_or(1);
    let (line, column) = (index / width, index % width);

    match &node.op {
        Op::Constant(bits) => f32::from_bits(bits[index]).into(),
        Op::RowCount => rows as f64,
        Op::Unary(op) => unary(*op, x(0)[index]),
        Op::Binary(op) => binary(*op, x(0)[index], x(1)[index]),
        Op::Select => x(if x(0)[index] != 0.0 { 1 } else { 2 })[index],
        Op::Reshape | Op::StopGradient => x(0)[index],
        Op::Repeat => x(0)[index % x(0).len()],
        Op::SumRows => (0..rows).map(|row| x(0)[row * size + index]).sum(),
        Op::Expand(axis) => {
            let inner: usize = node.shape.dims()[axis + 1..].iter().product();
            x(0)[index / (inner * node.shape.dims()[*axis]) * inner + index % inner]
        }
        Op::Reduce(reduction, axis) => {
            let (len, inner) =
                (shape(0).dims()[*axis], shape(0).dims()[axis + 1..].iter().product::<usize>());
            let mut along =
                (0..len).map(|k| x(0)[(index / inner * len + k) * inner + index % inner]);
            let largest = along.clone().fold(f64::NEG_INFINITY, f64::max);
            match reduction {
                Reduction::Sum => along.sum(),
                Reduction::Max => largest,
                Reduction::ArgMax => along.position(|value| value == largest).unwrap() as f64,
            }
        }
        Op::Slice(start) => x(0)[line * shape(0).width() + start + column],
        Op::Recur(_) => x(0)[line * shape(0).width() + column],
        Op::SwapAxes => {
            let (a, b) = (shape(0).dims()[0], shape(0).dims()[1]);
            let inner = size / (a * b);
            let (j, i) = (index % size / inner / a, index / inner % a);
            x(0)[index / size * size + (i * b + j) * inner + index % inner]
        }
        Op::Take(positions) => {
            let row = &x(0)[index / size * shape(0).size()..][..shape(0).size()];
            row.get(positions[index % size] as usize).copied().unwrap_or(0.0)
        }
        Op::MatMul(transposed) => {
            let height = node.shape.dims()[1];
            let entry = |which: usize, i: usize, j: usize| {
                let (i, j) = if transposed[which] { (j, i) } else { (i, j) };
                let [_, rows, columns] = shape(which).dims()[..] else { unreachable!() };
                x(which)[(line / height * rows + i) * columns + j]
            };
            let terms = shape(0).dims()[1] * shape(0).dims()[2] / height;
            (0..terms).map(|k| entry(0, line % height, k) * entry(1, k, column)).sum()
        }
        Op::Standardize => {
            let (mean, variance) = moments(&x(0)[line * width..][..width]);
            (x(0)[index] - mean) / variance.sqrt()
        }
        Op::StandardizeBack => {
            let (v, x) = (&x(0)[line * width..][..width], &x(1)[line * width..][..width]);
            let (mean, variance) = moments(x);
            let slope = |k: usize| {
                let coupling = 1.0 + (x[k] - mean) * (x[column] - mean) / variance;
                (f64::from(k == column) - coupling / width as f64) / variance.sqrt()
            };
            (0..width).map(|k| slope(k) * v[k]).sum()
        }
        Op::Concat => {
            let part = |which| &x(which)[line * shape(which).width()..][..shape(which).width()];
            *(0..node.inputs.len()).flat_map(part).nth(column).unwrap()
        }
        Op::Linear => {
            let n = shape(0).width();
            let bias = if node.inputs.len() == 3 { x(2)[column] } else { 0.0 };
            bias + (0..n).map(|k| x(0)[line * n + k] * x(1)[column * n + k]).sum::<f64>()
        }
        Op::LinearBack => {
            let n = shape(0).width();
            (0..n).map(|k| x(0)[line * n + k] * x(1)[k * width + column]).sum()
        }
        Op::SumOuter => {
            let n = shape(0).width();
            (0..x(0).len() / n).map(|k| x(0)[k * n + line] * x(1)[k * width + column]).sum()
        }
        op => unreachable!("{op:?} is evaluated whole"),
    }
}

/// The mean, and the variance with PyTorch's ε.
fn moments(x: &[f64]) -> (f64, f64) {
    let mean = x.iter().sum::<f64>() / x.len() as f64;
    (mean, x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64 + 1e-5)
}

pub fn unary(op: Unary, x: f64) -> f64 {
    match op {
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Exp => x.exp(),
        Unary::Log => x.ln(),
        Unary::Sqrt => x.sqrt(),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::Erf => libm::erf(x),
        Unary::Tanh => x.tanh(),
        Unary::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Unary::Softplus if x > 40.0 => x,
        Unary::Softplus => x.exp().ln_1p(),
        Unary::Relu if x < 0.0 => 0.0,
        Unary::Relu => x,
        Unary::Round => x.round_ties_even(),
    }
}

fn binary(op: Binary, a: f64, b: f64) -> f64 {
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::Less => f64::from(a < b),
        Binary::Equal => f64::from(a == b),
        Binary::TanhBack => a * (1.0 - b * b),
        Binary::ReluBack => a * f64::from(b > 0.0),
    }
}
