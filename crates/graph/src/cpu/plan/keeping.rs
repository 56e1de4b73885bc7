//! Chooses the row values to keep from one pass for a later one, as batch normalisation needs.

use super::partition::row_work;
use crate::blueprint::ProgramEntry;
use crate::cpu::memory::padded;
use crate::{Column, Element, NodeId, Op};

/// The multiply-adds for each number beyond which storing and gathering it costs less.
const WORTH_KEEPING: usize = 48;
/// The most floats that one value may take.
const MAX_FLOATS: usize = 1 << 22;

/// Adds a column for a layer's product, or for its activation, if that repays it.
pub fn column_for(program: &ProgramEntry, id: NodeId, columns: &mut Vec<Column>) -> Option<Column> {
    let (graph, rows) =
        (&program.graph, padded(program.max_sequences).saturating_mul(program.steps));
    let (node, shape) = (&graph.nodes[id], graph.nodes[id].shape);
    let product = if let Op::Unary(_) = node.op { &graph.nodes[node.inputs[0]] } else { node };

    let is_worthwhile = matches!(product.op, Op::Linear | Op::LinearBack | Op::Conv(_))
        && row_work(graph, product) >= WORTH_KEEPING * shape.size()
        && rows.saturating_mul(shape.size()) <= MAX_FLOATS;
    let column =
        Column { id: columns.len(), shape, element: Element::F32, rows, by_position: true };
    is_worthwhile.then(|| *columns.push_mut(column))
}
