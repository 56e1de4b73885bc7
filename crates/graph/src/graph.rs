//! The traced form of a program, which executors and exporters read.

use serde::{Deserialize, Serialize};

use crate::{Cell, Column, Shape, Variable};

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
///
/// Stored [functions](crate::Function) hold these names, so renaming one changes that format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// The batch's rows of a column, as floats.
    #[serde(skip)]
    Column(Column),
    /// A variable's value.
    #[serde(skip)]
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
    /// Part of the last axis, from the given index.
    Slice(usize),
    /// Joins the operands along the last axis.
    Concat,
    /// Swaps the first two axes.
    SwapAxes,
    /// The operand's elements at these row-major positions. Its size, as a position, gives zero.
    Take(Vec<u32>),
    /// Gives every row of the batch the same value, repeated along any leading axes that it lacks.
    Repeat,
    /// Adds up the rows of the batch.
    SumRows,
    /// `x Wᵀ + b` along the last axis, for operands `x`, `W` of `[out, in]` and optionally `b`.
    Linear,
    /// `g W` for operands `g` and `W`: the gradient that [`Op::Linear`] gives its input.
    LinearBack,
    /// `gᵀ x` for operands `g` and `x`: the gradient that [`Op::Linear`] gives its weight.
    SumOuter,
    /// Multiplies `[G, M, K]` by `[G, K, N]`. A flag says that an operand's matrices lie transposed.
    MatMul([bool; 2]),
    /// Convolves `[H, W, C]` with `[KH, KW, C, O]` at the given stride, and adds any bias.
    Conv(usize),
    /// For operands `g` and `W`, the gradient that [`Op::Conv`] gives its input.
    ConvBack(usize),
    /// For operands `g` and `x`, the gradient that [`Op::Conv`] gives its weight.
    SumPatches(usize),
    /// Surrounds an `[H, W, C]` image with a border of zeros, of the given thickness.
    Pad(usize),
    /// Removes such a border.
    Crop(usize),
    /// For images `values` and `keys`, the value at each window's first largest key.
    Pool(Window),
    /// For operands `g` and `keys`, the gradient that [`Op::Pool`] gives its values.
    PoolBack(Window),
    /// `(x − mean) / √(variance + ε)` along the last axis, with [`Op::STANDARDIZE_EPSILON`].
    Standardize,
    /// For operands `v` and `x`, `v` times the symmetric Jacobian of [`Op::Standardize`] at `x`.
    StandardizeBack,
    /// Runs a cell along each sequence, for operands `x`, `W`, `state`, `restart` and any bias.
    /// The result is a history: each step's state, and what derivatives need to know of the step.
    Unroll(Cell),
    /// The `h` in a history. The further operands, `x`, `W` and any bias, take its gradient.
    Recur(Cell),
    /// For operands `g`, a history and `W`, the gradient of the cell's four pre-activations.
    RecurBack(Cell),
    /// For a tangent of the four pre-activations, a history and `W`, the tangent of `h`.
    RecurTangent(Cell),
}

/// A pattern for the operations that only derivatives record, which keeps a `match` exhaustive.
macro_rules! derivative_op {
    () => {
        Op::LinearBack
            | Op::SumOuter
            | Op::ConvBack(_)
            | Op::SumPatches(_)
            | Op::Crop(_)
            | Op::PoolBack(_)
            | Op::StandardizeBack
            | Op::RecurBack(_)
            | Op::RecurTangent(_)
    };
}
pub(crate) use derivative_op;

/// A square that slides over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// The length of a side.
    pub kernel: usize,
    /// The distance between positions.
    pub stride: usize,
    /// How far it may hang over each edge.
    pub padding: usize,
}

/// Element-wise functions of `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
    /// `sin x`
    Sin,
    /// `cos x`
    Cos,
    /// The error function.
    Erf,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reduction {
    /// The total.
    Sum,
    /// The largest element.
    Max,
    /// The index of the first largest element.
    ArgMax,
}

impl Op {
    /// What [`Op::Standardize`] adds to the variance.
    pub const STANDARDIZE_EPSILON: f32 = 1e-5;

    pub(crate) const ELEMENT_WISE: &str = "element-wise";

    /// The name under which this operation is timed.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Column(_) => "gather",
            Self::Variable(_) | Self::Constant(_) | Self::RowCount => "constant",
            Self::Unary(_) | Self::Binary(_) | Self::Select | Self::Repeat => Self::ELEMENT_WISE,
            Self::Reshape | Self::StopGradient => "view",
            Self::Expand(_) => "expand",
            Self::Reduce(..) => "reduce",
            Self::Slice(_) => "slice",
            Self::Concat => "concat",
            Self::SwapAxes => "swap axes",
            Self::Take(_) => "take",
            Self::SumRows => "sum rows",
            Self::Linear => "linear",
            Self::LinearBack => "linear back",
            Self::SumOuter => "linear weights",
            Self::MatMul(_) => "matmul",
            Self::Conv(_) => "conv",
            Self::ConvBack(_) => "conv back",
            Self::SumPatches(_) => "conv weights",
            Self::Pad(_) | Self::Crop(_) => "pad",
            Self::Pool(_) | Self::PoolBack(_) => "pool",
            Self::Standardize | Self::StandardizeBack => "standardize",
            Self::Unroll(_) | Self::Recur(_) => "recur",
            Self::RecurBack(_) => "recur back",
            Self::RecurTangent(_) => "recur tangent",
        }
    }
}

impl Node {
    /// Whether this node turns the whole batch into one value.
    pub(crate) fn sums_rows(&self) -> bool {
        matches!(self.op, Op::SumRows | Op::SumOuter | Op::SumPatches(_))
    }

    /// Whether computing this node means visiting the batch's rows.
    pub(crate) fn visits_rows(&self) -> bool {
        self.shape.is_batched() || self.sums_rows()
    }

    /// Whether this node is another name for its input's memory.
    pub(crate) fn is_view(&self) -> bool {
        matches!(self.op, Op::Reshape | Op::StopGradient)
    }

    /// Whether this node multiplies matrices, and so is too costly to compute twice in a pass.
    pub(crate) fn is_product(&self) -> bool {
        matches!(self.op, Op::Linear | Op::LinearBack | Op::SumOuter | Op::MatMul(_))
            || matches!(self.op, Op::Conv(_) | Op::ConvBack(_) | Op::SumPatches(_))
            || matches!(self.op, Op::Unroll(_) | Op::RecurBack(_) | Op::RecurTangent(_))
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
}

/// Drops the nodes that none of `results` depends on, and renumbers the rest and the results.
pub(crate) fn without_dead_nodes(nodes: Vec<Node>, results: Vec<&mut NodeId>) -> Vec<Node> {
    let mut live = vec![false; nodes.len()];
    results.iter().for_each(|id| live[**id] = true);
    for (id, node) in nodes.iter().enumerate().rev() {
        if live[id] {
            node.inputs.iter().for_each(|&input| live[input] = true);
        }
    }

    let (mut kept, mut renumbered) = (Vec::new(), vec![0; nodes.len()]);
    for (id, mut node) in nodes.into_iter().enumerate().filter(|&(id, _)| live[id]) {
        node.inputs.iter_mut().for_each(|input| *input = renumbered[*input]);
        renumbered[id] = kept.len();
        kept.push(node);
    }
    results.into_iter().for_each(|id| *id = renumbered[*id]);
    kept
}
