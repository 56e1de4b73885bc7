//! The traced form of a program, which executors and exporters read.

use crate::{Column, Shape, Variable};

/// A node's position in [`Graph::nodes`].
pub type NodeId = usize;

/// A pure function from variables and columns to new values for others.
#[derive(Clone, Debug)]
pub struct Graph {
    /// Every node that a result depends on, each after its inputs.
    pub nodes: Vec<Node>,
    /// Variables that take a node's value once the whole graph has run.
    pub assignments: Vec<(Variable, NodeId)>,
    /// Columns that receive a node's rows.
    pub stores: Vec<(Column, NodeId)>,
}

/// One operation applied to earlier nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What is computed.
    pub op: Op,
    /// The operands, in the order that [`Op`] gives.
    pub inputs: Vec<NodeId>,
    /// The shape of the result.
    pub shape: Shape,
}

/// The operations. Broadcasting is explicit: element-wise operands have equal shapes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The batch's rows of a column, as floats.
    Column(Column),
    /// A variable's value.
    Variable(Variable),
    /// Fixed values, as the bits of `f32`s so that nodes can be hashed.
    Constant(Vec<u32>),
    /// The number of rows in the batch.
    RowCount,
    /// An element-wise function of one operand.
    Unary(Unary),
    /// An element-wise function of two operands.
    Binary(Binary),
    /// The second operand where the first is non-zero, else the third.
    Select,
    /// The same elements in another shape.
    Reshape,
    /// The same value, treated as a constant by derivatives.
    StopGradient,
    /// Repeats the given axis, which has length 1.
    Expand(usize),
    /// Collapses the given axis to length 1.
    Reduce(Reduction, usize),
    /// A stretch of the last axis, from the given index.
    Slice(usize),
    /// Joins the operands along the last axis.
    Concat,
    /// Gives every row of the batch the same value.
    Repeat,
    /// Adds up the rows of the batch.
    SumRows,
    /// `x Wᵀ + b` along the last axis, for operands `x`, `W` of `[out, in]` and optionally `b`.
    Linear,
    /// `g W` for operands `g` and `W`: the gradient that [`Op::Linear`] gives its input.
    LinearBack,
    /// `gᵀ x` for operands `g` and `x`: the gradient that [`Op::Linear`] gives its weight.
    SumOuter,
}

/// Element-wise functions of `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `−x`
    Neg,
    /// `|x|`
    Abs,
    /// `eˣ`
    Exp,
    /// `ln x`
    Log,
    /// `√x`
    Sqrt,
    /// `tanh x`
    Tanh,
    /// `1 / (1 + e⁻ˣ)`
    Sigmoid,
    /// `ln(1 + eˣ)`
    Softplus,
    /// `max(x, 0)`
    Relu,
    /// The nearest integer, ties to even.
    Round,
}

/// Element-wise functions of `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`
    Add,
    /// `a − b`
    Sub,
    /// `a b`
    Mul,
    /// `a / b`
    Div,
    /// The smaller; `a` on a tie.
    Min,
    /// The larger; `a` on a tie.
    Max,
    /// 1 where `a < b`, else 0.
    Less,
    /// 1 where `a = b`, else 0.
    Equal,
    /// `a (1 − b²)`: a gradient `a` passed back through a tanh whose result was `b`.
    TanhBack,
    /// `a` where `b > 0`, else 0: likewise through a ReLU.
    ReluBack,
}

/// Ways to collapse an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The total.
    Sum,
    /// The largest element.
    Max,
    /// The index of the first largest element.
    ArgMax,
}

impl Node {
    /// Whether this node turns the whole batch into one value.
    pub(crate) fn sums_rows(&self) -> bool {
        matches!(self.op, Op::SumRows | Op::SumOuter)
    }

    /// Whether computing this node means visiting the batch's rows.
    pub(crate) fn visits_rows(&self) -> bool {
        self.shape.is_batched() || self.sums_rows()
    }

    /// Whether this node is another name for its input's memory.
    pub(crate) fn is_view(&self) -> bool {
        matches!(self.op, Op::Reshape | Op::StopGradient)
    }

    pub(crate) fn is_product(&self) -> bool {
        matches!(self.op, Op::Linear | Op::LinearBack | Op::SumOuter)
    }
}

impl Graph {
    /// The node that owns the memory behind `id`.
    pub(crate) fn owner(&self, mut id: NodeId) -> NodeId {
        while self.nodes[id].is_view() {
            id = self.nodes[id].inputs[0];
        }
        id
    }

    /// Drops the nodes that no result depends on.
    pub(crate) fn without_dead_nodes(mut self) -> Self {
        let mut live = vec![false; self.nodes.len()];
        self.results().for_each(|id| live[*id] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if live[id] {
                node.inputs.iter().for_each(|&input| live[input] = true);
            }
        }

        let mut renumbered = vec![0; live.len()];
        for (id, mut node) in std::mem::take(&mut self.nodes).into_iter().enumerate() {
            if live[id] {
                node.inputs.iter_mut().for_each(|input| *input = renumbered[*input]);
                renumbered[id] = self.nodes.len();
                self.nodes.push(node);
            }
        }
        self.results().for_each(|id| *id = renumbered[*id]);
        self
    }

    fn results(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let assigned = self.assignments.iter_mut().map(|(_, id)| id);
        assigned.chain(self.stores.iter_mut().map(|(_, id)| id))
    }
}
