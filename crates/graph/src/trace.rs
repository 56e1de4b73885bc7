//! Records tensor operations into a [`Graph`].
//!
//! The tape is thread-local, which is what lets a [`Tensor`] be `Copy` with no lifetime.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{
    Blueprint, Column, Element, Graph, Node, NodeId, Op, Optimizer, Shape, Tensor, Variable,
};

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

struct Tape {
    id: u64,
    /// The length of the program's sequences.
    steps: usize,
    nodes: Vec<Node>,
    /// Finds a node that was already recorded, so that common subexpressions are shared.
    known: HashMap<Node, NodeId>,
}

/// Restores the enclosing tape, even when tracing panics.
struct Enclosing(Option<Tape>);

impl Drop for Enclosing {
    fn drop(&mut self) {
        TAPE.set(self.0.take());
    }
}

/// Where a program's results go.
pub struct Outputs<'a> {
    blueprint: &'a Blueprint,
    assignments: Vec<(Variable, NodeId)>,
    stores: Vec<(Column, NodeId)>,
}

impl Outputs<'_> {
    /// Sets `variable` to `value` when the run ends. Reads during the run see the old value.
    #[track_caller]
    pub fn assign(&mut self, variable: Variable, value: Tensor) {
        assert_eq!(variable.shape, value.shape(), "the variable and its value differ in shape");
        assert!(
            self.assignments.iter().all(|(v, _)| *v != variable),
            "a variable is assigned twice"
        );

        // Another assignment may overwrite a bare variable before this one reads it.
        let node = node(value);
        let may_be_variable = node.is_view() || matches!(node.op, Op::Variable(_));
        let value = if may_be_variable { value * 1.0 } else { value };
        self.assignments.push((variable, value.id));
    }

    /// Writes each row of `value` into `column`, which holds floats and is not read here.
    #[track_caller]
    pub fn store(&mut self, column: Column, value: Tensor) {
        assert_eq!(column.element, Element::F32, "programs write columns of floats only");
        assert_eq!(column.shape.dims(), value.dims(), "the column and its value differ in shape");
        self.stores.push((column, value.broadcast_to(column.shape).id));
    }

    /// Gives `optimizer` the gradient of the scalar `loss`, for its next step.
    #[track_caller]
    pub fn gradients(&mut self, optimizer: Optimizer, loss: Tensor) {
        let groups = &self.blueprint.groups;
        let entry = &self.blueprint.optimizers[optimizer.0];
        let parameters = entry.parameters.iter().flat_map(|group| &groups[group.0].members);
        let parameters: Vec<_> = parameters.map(|(_, variable)| variable.read()).collect();

        let gradients = crate::gradients(loss, &parameters);
        for ((_, variable), gradient) in groups[entry.gradients.0].members.iter().zip(gradients) {
            self.assign(*variable, gradient);
        }
    }
}

pub(crate) fn record(
    blueprint: &Blueprint,
    steps: usize,
    body: impl FnOnce(&mut Outputs<'_>),
) -> Graph {
    static TAPES: AtomicU64 = AtomicU64::new(0);
    let id = TAPES.fetch_add(1, Ordering::Relaxed);
    let tape = Tape { id, steps, nodes: Vec::new(), known: HashMap::new() };
    let _enclosing = Enclosing(TAPE.replace(Some(tape)));

    let mut outputs = Outputs { blueprint, assignments: Vec::new(), stores: Vec::new() };
    body(&mut outputs);

    let Outputs { assignments, stores, .. } = outputs;
    let nodes = TAPE.take().expect("the tape set above").nodes;
    let graph = Graph { nodes, assignments, stores }.without_dead_nodes();

    let is_read = |column| graph.nodes.iter().any(|node| node.op == Op::Column(column));
    assert!(
        !graph.stores.iter().any(|(column, _)| is_read(*column)),
        "a column is read and written"
    );
    graph
}

#[track_caller]
pub(crate) fn push(op: Op, inputs: &[Tensor], shape: Shape) -> Tensor {
    let tensor = TAPE.with_borrow_mut(|tape| {
        let tape = tape.as_mut().filter(|tape| inputs.iter().all(|input| input.tape == tape.id))?;
        let node = Node { op, inputs: inputs.iter().map(|input| input.id).collect(), shape };
        let id = *tape.known.entry(node).or_insert_with_key(|node| {
            tape.nodes.push(node.clone());
            tape.nodes.len() - 1
        });
        Some(Tensor { tape: tape.id, id, shape })
    });
    tensor.expect(STRAY_TENSOR)
}

#[track_caller]
pub(crate) fn node(tensor: Tensor) -> Node {
    let node = TAPE.with_borrow(|tape| {
        tape.as_ref()
            .filter(|tape| tape.id == tensor.tape)
            .map(|tape| tape.nodes[tensor.id].clone())
    });
    node.expect(STRAY_TENSOR)
}

/// The tensor at position `id` of the current tape.
pub(crate) fn tensor(id: NodeId) -> Tensor {
    TAPE.with_borrow(|tape| {
        let tape = tape.as_ref().expect(STRAY_TENSOR);
        Tensor { tape: tape.id, id, shape: tape.nodes[id].shape }
    })
}

/// The length of the sequences in the program being traced.
pub(crate) fn steps() -> usize {
    TAPE.with_borrow(|tape| tape.as_ref().expect(STRAY_TENSOR).steps)
}

const STRAY_TENSOR: &str = "a tensor exists only inside the `Blueprint::program` call that made it";
