//! Checks a definition that may have come from anywhere.
//!
//! Whatever passes can be called, differentiated, planned and run without a panic.

use std::collections::HashMap;

use super::format::{Definition, StoredNode};
use super::limits;
use crate::graph::derivative_op;
use crate::inference::result_shape;
use crate::{Binary, NodeId, Op, Shape};

/// The shapes of a valid definition's outputs.
pub fn output_shapes(definition: &Definition) -> Result<Vec<Shape>, String> {
    let Definition { signature, nodes, outputs, .. } = definition;
    let operands: usize = nodes.iter().map(|node| node.inputs.len()).sum();
    limits::OPERANDS.check(operands + outputs.len())?;

    let mut shapes = signature.shapes()?;
    for (index, node) in nodes.iter().enumerate() {
        shapes.push(shape_of(node, &shapes).map_err(|reason| format!("node {index}: {reason}"))?);
    }
    limits::ALL_TENSORS.check(shapes.iter().map(Shape::size).fold(0, usize::saturating_add))?;
    limits::ALL_TAKEN.check(size_of_take_gradients(nodes, &shapes))?;

    look_up(outputs, &shapes).map_err(|reason| format!("outputs: {reason}"))
}

fn shape_of(node: &StoredNode, earlier: &[Shape]) -> Result<Shape, String> {
    let StoredNode { op, inputs, dims } = node;
    if is_derivative(node) {
        return Err(format!("{op:?} is part of a derivative, which a function cannot hold"));
    }

    let operands = look_up(inputs, earlier)?;
    let shape = match *op {
        Op::Recur(cell) => {
            result_shape(&Op::Unroll(cell), &operands, dims)?.with_width(operands[1].width())
        }
        Op::Unroll(_) => result_shape(op, &operands, dims)?.with_width(operands[2].width()),
        _ => result_shape(op, &operands, dims)?,
    };
    if shape.dims() != dims {
        return Err(format!("it gives {shape}, but declares {dims:?}"));
    }

    limits::TENSOR.check(shape.size())?;
    match *op {
        Op::Take(_) => limits::TAKEN.check(operands[0].size())?,
        Op::Pool(window) => limits::WINDOW.check(window.kernel.max(window.stride))?,
        Op::Conv(stride) => {
            limits::WINDOW.check(stride)?;

            // A GPU writes out the patch under every position.
            let [positions, patch] = [shape, operands[1]].map(|x| x.size() / shape.width());
            let patches = limits::TENSOR.check(positions.saturating_mul(patch));
            patches.map_err(|reason| format!("the patches of a convolution: {reason}"))?;
        }
        _ => {}
    }
    Ok(shape)
}

fn size_of_take_gradients(nodes: &[StoredNode], shapes: &[Shape]) -> usize {
    let mut taken = HashMap::<NodeId, Vec<u32>>::new();
    for StoredNode { op, inputs, .. } in nodes {
        if let Op::Take(positions) = op {
            let real = positions.iter().filter(|&&at| at as usize != shapes[inputs[0]].size());
            taken.entry(inputs[0]).or_default().extend(real);
        }
    }

    let size = |(source, mut positions): (NodeId, Vec<u32>)| {
        positions.sort_unstable();
        let most_taken = positions.chunk_by(u32::eq).map(<[u32]>::len).fold(1, usize::max);
        most_taken.saturating_mul(shapes[source].size())
    };
    taken.into_iter().map(size).fold(0, usize::saturating_add)
}

fn look_up(ids: &[NodeId], earlier: &[Shape]) -> Result<Vec<Shape>, String> {
    let missing = |id| format!("value {id} is not among the {} before it", earlier.len());
    ids.iter().map(|&id| earlier.get(id).copied().ok_or_else(|| missing(id))).collect()
}

/// Derivatives have no derivatives of their own, and inference takes their shapes on trust.
fn is_derivative(StoredNode { op, inputs, .. }: &StoredNode) -> bool {
    match op {
        Op::Pool(_) => inputs.first() != inputs.last(),
        derivative_op!() | Op::Binary(Binary::TanhBack | Binary::ReluBack) => true,
        _ => false,
    }
}
