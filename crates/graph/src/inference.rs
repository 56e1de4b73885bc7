//! The shape rule of every operation. Tracing and reading a stored function both apply it.

use crate::cell::History;
use crate::graph::derivative_op;
use crate::{Cell, Op, Shape, Window};

/// The shape of `op`'s result, or why it cannot take `operands`.
///
/// `dims` are the fixed axes asked for. They matter only where the operands leave those open, as
/// in a reshape or a slice.
pub fn result_shape(op: &Op, operands: &[Shape], dims: &[usize]) -> Result<Shape, String> {
    infer(op, operands, dims).map_err(|reason| match op {
        Op::Constant(_) => reason,
        Op::Take(_) => format!("cannot apply Take to {}: {reason}", list(operands)),
        _ => format!("cannot apply {op:?} to {}: {reason}", list(operands)),
    })
}

fn infer(op: &Op, operands: &[Shape], dims: &[usize]) -> Result<Shape, String> {
    let asked = Shape::try_new(operands.first().is_some_and(Shape::is_batched), dims)?;
    let only = (operands.len() == 1).then(|| operands[0]);
    let alike = |count| {
        (operands.len() == count && operands.iter().all(|&x| x == operands[0])).then(|| operands[0])
    };

    let takes =
        |what: &str, result: Option<Shape>| result.ok_or_else(|| format!("it takes {what}"));
    let gives = |result: Shape, is_possible: &dyn Fn(Shape) -> bool| match only {
        Some(x) if is_possible(x) => Ok(result),
        _ => Err(format!("it cannot give {result}")),
    };

    match *op {
        Op::Constant(_) | Op::RowCount if !operands.is_empty() => {
            Err("a constant has no operands".into())
        }
        Op::Constant(ref bits) => Shape::try_new(false, &[bits.len()]),
        Op::RowCount => Ok(Shape::new(false, &[])),
        Op::Column(column) => Ok(column.shape),
        Op::Variable(variable) => Ok(variable.shape),

        Op::Unary(_) | Op::StopGradient => takes("one operand", only),
        Op::Binary(_) => takes("two operands of one shape", alike(2)),
        Op::Select => takes("three operands of one shape", alike(3)),

        Op::Reshape => gives(asked, &|x| x.size() == asked.size()),
        Op::Expand(axis) => gives(asked, &|x| collapse(asked, axis) == Some(x)),
        Op::Slice(start) => gives(asked, &|x| {
            differ_only_in_width(x, asked) && start.saturating_add(asked.width()) <= x.width()
        }),
        Op::Take(ref positions) => gives(asked, &|x| {
            positions.len() == asked.size() && positions.iter().all(|&at| at as usize <= x.size())
        }),
        Op::Repeat => {
            gives(asked.with_batch(true), &|x| !x.is_batched() && dims.ends_with(x.dims()))
        }

        Op::Reduce(_, axis) => {
            takes("a tensor with that axis", only.and_then(|x| collapse(x, axis)))
        }
        Op::Standardize => takes("a tensor with an axis", only.filter(|x| !x.dims().is_empty())),
        Op::SwapAxes => takes("a tensor with two axes", only.and_then(swap_axes)),
        Op::SumRows => {
            takes("a batch", only.filter(Shape::is_batched).map(|x| x.with_batch(false)))
        }
        Op::Concat => takes("tensors that differ only in their last axis", concat(operands)),

        Op::Linear => takes("[batch, …, in], [out, in] and optionally [out]", linear(operands)),
        Op::MatMul(transposed) => takes("[G, M, K] and [G, K, N]", matmul(operands, transposed)),
        Op::Pad(border) => takes("[batch, H, W, C]", only.and_then(|x| pad(x, border))),
        Op::Conv(stride) => conv(operands, stride),
        Op::Pool(window) => pool(alike(2), window),
        Op::Unroll(cell) => unroll(cell, operands),

        // Only this crate records these, for operands that it has checked already.
        derivative_op!() | Op::Recur(_) => match op {
            Op::SumOuter | Op::SumPatches(_) => Ok(asked.with_batch(false)),
            _ => Ok(asked),
        },
    }
}

fn collapse(x: Shape, axis: usize) -> Option<Shape> {
    (axis < x.dims().len()).then(|| x.with_axis(axis, 1))
}

fn differ_only_in_width(a: Shape, b: Shape) -> bool {
    !a.dims().is_empty() && a.with_width(b.width()) == b
}

fn swap_axes(x: Shape) -> Option<Shape> {
    let &[a, b, ..] = x.dims() else { return None };
    Some(x.with_axis(0, b).with_axis(1, a))
}

fn concat(parts: &[Shape]) -> Option<Shape> {
    let first = *parts.first()?;
    let width = parts.iter().map(Shape::width).fold(0, usize::saturating_add);
    parts.iter().all(|&part| differ_only_in_width(first, part)).then(|| first.with_width(width))
}

fn linear(operands: &[Shape]) -> Option<Shape> {
    let [x, weight, bias @ ..] = operands else { return None };
    let &[outputs, inputs] = weight.dims() else { return None };

    let fits = x.is_batched() && x.dims().ends_with(&[inputs]) && !weight.is_batched();
    (fits && is_bias(bias, outputs)).then(|| x.with_width(outputs))
}

fn matmul(operands: &[Shape], transposed: [bool; 2]) -> Option<Shape> {
    let &[a, b] = operands else { return None };
    let [groups, rows, terms] = a.as_matrices(transposed[0])?;
    let [b_groups, b_terms, columns] = b.as_matrices(transposed[1])?;

    let fits = (groups, terms) == (b_groups, b_terms) && a.is_batched() == b.is_batched();
    fits.then(|| Shape::new(a.is_batched(), &[groups, rows, columns]))
}

fn is_bias(operands: &[Shape], outputs: usize) -> bool {
    operands.is_empty() || operands == [Shape::new(false, &[outputs])]
}

fn pad(x: Shape, border: usize) -> Option<Shape> {
    let [height, width, channels] = x.as_image()?;
    Some(Shape::new(true, &[padded(height, border), padded(width, border), channels]))
}

fn padded(len: usize, border: usize) -> usize {
    len.saturating_add(border.saturating_mul(2))
}

fn conv(operands: &[Shape], stride: usize) -> Result<Shape, String> {
    if let [x, weight, bias @ ..] = operands
        && let Some([height, width, channels]) = x.as_image()
        && let &[kernel_height, kernel_width, inputs, outputs] = weight.dims()
        && inputs == channels
        && !weight.is_batched()
        && is_bias(bias, outputs)
    {
        let down = positions(height, kernel_height, stride)?;
        let across = positions(width, kernel_width, stride)?;
        return Shape::try_new(true, &[down, across, outputs]);
    }
    Err("it takes [batch, H, W, C], [KH, KW, C, O] and optionally [O]".into())
}

fn pool(x: Option<Shape>, Window { kernel, stride, padding }: Window) -> Result<Shape, String> {
    let [height, width, channels] =
        x.and_then(|x| x.as_image()).ok_or("it takes values and keys of [batch, H, W, C]")?;
    if padding >= kernel {
        return Err("the window could lie wholly in the padding".into());
    }

    let along = |len| positions(padded(len, padding), kernel, stride);
    Shape::try_new(true, &[along(height)?, along(width)?, channels])
}

/// How many places a kernel takes along `len` pixels.
fn positions(len: usize, kernel: usize, stride: usize) -> Result<usize, String> {
    let room = len.checked_sub(kernel);
    let room = room.ok_or_else(|| format!("a kernel of {kernel} does not fit in {len} pixels"))?;
    Ok(room.checked_div(stride).ok_or("a stride is at least 1")? + 1)
}

fn unroll(cell: Cell, operands: &[Shape]) -> Result<Shape, String> {
    // The bound keeps the widths from overflowing. A weight beyond it is then refused below.
    let size = operands.get(1).map_or(1, Shape::width).min(u32::MAX as usize / 16);
    let gates = cell.gates() * size;

    let mut expected = vec![
        Shape::new(true, &[gates]),
        Shape::new(false, &[gates, size]),
        Shape::new(true, &[cell.state_width(size)]),
        Shape::new(true, &[]),
    ];
    expected.extend((cell == Cell::Gru).then(|| Shape::new(false, &[size])));
    if operands != expected {
        let expected = list(&expected);
        return Err(format!(
            "it takes an input, weight, state, restart and any bias of {expected}"
        ));
    }
    Ok(Shape::new(true, &[History::of(cell, size).width]))
}

/// `"a, b and c"`
pub fn list(shapes: &[Shape]) -> String {
    let names: Vec<_> = shapes.iter().map(Shape::to_string).collect();
    match &names[..] {
        [] => "nothing".into(),
        [only] => only.clone(),
        [rest @ .., last] => format!("{} and {last}", rest.join(", ")),
    }
}
