//! Traces a program, and collects its results.

use crate::graph::without_dead_nodes;
use crate::optimizer::OptimizerEntry;
use crate::tape::{self, Mode};
use crate::{Column, Element, Graph, NodeId, Op, Optimizer, Tensor, Variable, gradients};

/// Where a program's results go.
pub struct Outputs<'a> {
    optimizers: &'a [OptimizerEntry],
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
        let node = value.node();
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
        let pairs = &self.optimizers[optimizer.0].pairs;
        let parameters: Vec<_> = pairs.iter().map(|(parameter, _)| parameter.read()).collect();

        for (&(_, variable), gradient) in pairs.iter().zip(gradients(loss, &parameters)) {
            self.assign(variable, gradient);
        }
    }

    /// The graph of what `body` outputs, for sequences of `steps` rows.
    pub(crate) fn trace(
        optimizers: &[OptimizerEntry],
        steps: usize,
        body: impl FnOnce(&mut Outputs<'_>),
    ) -> Graph {
        let mut outputs = Outputs { optimizers, assignments: Vec::new(), stores: Vec::new() };
        let ((), nodes) = tape::record(Mode::Program { steps }, || body(&mut outputs));

        let Outputs { mut assignments, mut stores, .. } = outputs;
        let assigned = assignments.iter_mut().map(|(_, id)| id);
        let results = assigned.chain(stores.iter_mut().map(|(_, id)| id));
        let nodes = without_dead_nodes(nodes, results.collect());

        let is_read = |column| nodes.iter().any(|node| node.op == Op::Column(column));
        assert!(!stores.iter().any(|&(column, _)| is_read(column)), "a column is read and written");
        Graph { nodes, assignments, stores }
    }
}
