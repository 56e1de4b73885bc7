//! Finds the activations, and their gradients, that a product can apply as its last step.

use std::collections::HashMap;

use crate::cpu::kernels::{Epilogue, linear};
use crate::schedule::Branch;
use crate::{Binary, Graph, Node, NodeId, Op, Unary};

/// A node that computes something, with the one that it takes along.
pub struct Fused<'a> {
    /// Whose value comes out.
    pub id: NodeId,
    pub node: &'a Node,
    pub epilogue: Epilogue<NodeId>,
}

impl Fused<'_> {
    pub fn operands(&self) -> impl Iterator<Item = NodeId> {
        self.node.inputs.iter().copied().chain(self.epilogue.operand())
    }
}

/// The branch's work in order. A fused product waits for its epilogue's turn.
pub fn fuse<'a>(graph: &'a Graph, branch: &Branch) -> Vec<Fused<'a>> {
    let mut readers = HashMap::<NodeId, usize>::new();
    let inputs = branch.nodes.iter().flat_map(|&id| &graph.nodes[id].inputs);
    for &id in inputs.chain(branch.stores.iter().map(|(_, id)| id)) {
        *readers.entry(id).or_default() += 1;
    }

    let mut work: Vec<Fused> = Vec::new();
    for &id in branch.nodes.iter().filter(|&&id| !graph.nodes[id].is_view()) {
        let node = &graph.nodes[id];
        match epilogue(graph, node).filter(|_| readers[&node.inputs[0]] == 1) {
            Some(epilogue) => {
                work.retain(|earlier| earlier.id != node.inputs[0]);
                work.push(Fused { id, node: &graph.nodes[node.inputs[0]], epilogue });
            }
            None => work.push(Fused { id, node, epilogue: Epilogue::Nothing }),
        }
    }
    work
}

fn epilogue(graph: &Graph, node: &Node) -> Option<Epilogue<NodeId>> {
    let product = &graph.nodes[*node.inputs.first()?];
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
