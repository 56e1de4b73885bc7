//! Saves trips through memory. A product applies an activation as its last step, a repeated scalar
//! or wide vector is never written out, and neighbouring element-wise operations form a chain.

use std::collections::{HashMap, HashSet};

use crate::cpu::kernels::{Epilogue, linear};
use crate::schedule::Branch;
use crate::{Binary, Graph, Node, NodeId, Op, Unary};

/// A node that computes something, with the ones that it takes along.
pub struct Fused<'a> {
    /// Whose value comes out.
    pub id: NodeId,
    pub node: &'a Node,
    /// The node's inputs, or the shared values that they repeat.
    pub inputs: Vec<NodeId>,
    pub epilogue: Epilogue<NodeId>,
}

impl<'a> Fused<'a> {
    fn new(graph: &Graph, id: NodeId, node: &'a Node) -> Self {
        let takes_shared = matches!(node.op, Op::Binary(_) | Op::Select);
        let shared = |id| repeated_scalar(graph, id).or_else(|| repeated_row(graph, id));
        let input = |&id| shared(id).filter(|_| takes_shared).unwrap_or(id);
        let inputs = node.inputs.iter().map(input).collect();
        Self { id, node, inputs, epilogue: Epilogue::Nothing }
    }

    pub fn operands(&self) -> impl Iterator<Item = NodeId> {
        self.inputs.iter().copied().chain(self.epilogue.operand())
    }

    /// Whether each element of the result needs only the same element of each batched operand.
    pub fn is_element_wise(&self) -> bool {
        matches!(self.node.op, Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Repeat)
    }

    pub fn chains_with(&self, next: &Self) -> bool {
        self.is_element_wise()
            && next.is_element_wise()
            && self.node.shape.size() == next.node.shape.size()
    }
}

/// The branch's work in order. A fused product waits for its epilogue's turn.
pub fn fuse<'a>(graph: &'a Graph, branch: &'a Branch) -> Vec<Fused<'a>> {
    let node_of = |id| branch.node(graph, id);
    let stored = || branch.stores.iter().map(|&(_, id)| id);
    let mut readers = HashMap::<NodeId, usize>::new();
    let inputs = branch.nodes.iter().flat_map(|&id| &node_of(id).inputs);
    for id in inputs.copied().chain(stored()) {
        *readers.entry(id).or_default() += 1;
    }

    let mut needed: HashSet<_> = stored().map(|id| graph.owner(id)).collect();
    let mut work = Vec::new();
    for &id in branch.nodes.iter().rev() {
        let node = node_of(id);
        if !needed.contains(&id) && !node.sums_rows() {
            continue;
        }
        let fused = match epilogue(graph, branch, node).filter(|_| readers[&node.inputs[0]] == 1) {
            Some(epilogue) => Fused { epilogue, ..Fused::new(graph, id, node_of(node.inputs[0])) },
            None => Fused::new(graph, id, node),
        };
        needed.extend(fused.operands().map(|input| graph.owner(input)));
        work.push(fused);
    }
    work.reverse();
    work
}

/// The shared scalar that every element of a batched node is a copy of.
fn repeated_scalar(graph: &Graph, id: NodeId) -> Option<NodeId> {
    let Node { op, inputs, .. } = &graph.nodes[graph.owner(id)];
    match op {
        Op::Repeat if graph.nodes[inputs[0]].shape.size() == 1 => Some(inputs[0]),
        Op::Expand(_) => repeated_scalar(graph, inputs[0]),
        _ => None,
    }
}

/// The shared value that every row of a batched node is a copy of. A chain that reads one goes
/// tile by tile, which a narrow one would not repay.
fn repeated_row(graph: &Graph, id: NodeId) -> Option<NodeId> {
    const WIDE_ENOUGH: usize = 32;
    let Node { op, inputs, shape } = &graph.nodes[graph.owner(id)];
    let is_row = *op == Op::Repeat && graph.nodes[inputs[0]].shape.size() == shape.size();
    (is_row && shape.size() >= WIDE_ENOUGH).then(|| inputs[0])
}

fn epilogue(graph: &Graph, branch: &Branch, node: &Node) -> Option<Epilogue<NodeId>> {
    let product = branch.node(graph, *node.inputs.first()?);
    let is_narrow = product.shape.width() < linear::WIDE;
    Some(match (&product.op, &node.op) {
        (Op::Linear | Op::Conv(_), Op::Unary(Unary::Relu)) => Epilogue::Relu,
        (Op::Linear | Op::Conv(_), Op::Unary(Unary::Tanh)) => Epilogue::Tanh,
        (Op::LinearBack, Op::Binary(Binary::ReluBack)) if is_narrow => {
            Epilogue::ReluBack(node.inputs[1])
        }
        (Op::LinearBack, Op::Binary(Binary::TanhBack)) if is_narrow => {
            Epilogue::TanhBack(node.inputs[1])
        }
        _ => return None,
    })
}
