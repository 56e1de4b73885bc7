//! A node of the tape, and the tensors that have no operands.

use crate::inference::result_shape;
use crate::tape::{self, Mode, STRAY_TENSOR};
use crate::{Column, GraphError, Node, NodeId, Op, Shape, Variable};

/// A value in the program being traced. Operations on it record nodes, and compute nothing.
///
/// Element-wise operands broadcast as in NumPy, but the batch axis always comes first: `[batch]`
/// times `[batch, 3]` scales each row, and `[3]` times `[batch, 3]` scales each feature.
#[derive(Clone, Copy, Debug)]
pub struct Tensor {
    tape: u64,
    pub(crate) id: NodeId,
    pub(crate) shape: Shape,
}

impl Tensor {
    /// A fixed vector.
    #[track_caller]
    pub fn constant(values: &[f32]) -> Self {
        Self::apply(Op::Constant(values.iter().map(|value| value.to_bits()).collect()), &[])
    }

    /// The number of rows in the batch, as a scalar.
    #[track_caller]
    pub fn row_count() -> Self {
        Self::apply(Op::RowCount, &[])
    }

    /// The shape, with its batch axis.
    pub fn shape(self) -> Shape {
        self.shape
    }

    /// The lengths of the axes after the batch axis.
    pub fn dims(&self) -> &[usize] {
        self.shape.dims()
    }

    /// Whether both are one value of the trace. Equal operations on equal operands are.
    pub fn is(self, other: Self) -> bool {
        self.id == other.id
    }

    /// This tensor, or the first error so far in the function being traced. After an error shapes
    /// mean nothing, so code that relies on one checks first.
    pub fn checked(self) -> Result<Self, GraphError> {
        tape::check().map(|()| self)
    }

    /// Records an operation whose operands decide its shape.
    #[track_caller]
    pub(crate) fn apply(op: Op, operands: &[Self]) -> Self {
        Self::apply_with_dims(op, operands, &[])
    }

    /// Records an operation whose result is to have the fixed axes `dims`.
    #[track_caller]
    pub(crate) fn apply_with_dims(op: Op, operands: &[Self], dims: &[usize]) -> Self {
        let shapes: Vec<_> = operands.iter().map(|operand| operand.shape).collect();
        let shape = match operands.iter().all(Self::is_on_tape) {
            true => result_shape(&op, &shapes, dims),
            false => Err(STRAY_TENSOR.into()),
        };

        match shape {
            Ok(shape) => {
                let inputs = operands.iter().map(|operand| operand.id).collect();
                Self::at(tape::with(|tape| tape.intern(Node { op, inputs, shape })))
            }
            Err(message) => {
                tape::fail(message);
                Self::placeholder(shapes.first().copied().unwrap_or(Shape::new(false, &[])))
            }
        }
    }

    /// A tensor that differs from all others and has no value: an argument, or a failed result.
    pub(crate) fn placeholder(shape: Shape) -> Self {
        Self::at(tape::with(|tape| {
            tape.nodes.push(Node { op: Op::Constant(Vec::new()), inputs: Vec::new(), shape });
            tape.nodes.len() - 1
        }))
    }

    /// The tensor at position `id` of the current tape.
    pub(crate) fn at(id: NodeId) -> Self {
        tape::with(|tape| Self { tape: tape.id, id, shape: tape.nodes[id].shape })
    }

    pub(crate) fn is_on_tape(&self) -> bool {
        tape::try_with(|tape| tape.id) == Some(self.tape)
    }

    #[track_caller]
    pub(crate) fn node(self) -> Node {
        assert!(self.is_on_tape(), "{STRAY_TENSOR}");
        tape::with(|tape| tape.nodes[self.id].clone())
    }

    #[track_caller]
    fn read(op: Op) -> Self {
        if tape::mode() == Mode::Function {
            tape::fail("a function reads its arguments, not variables or columns".into());
        }
        Self::apply(op, &[])
    }
}

impl Variable {
    /// The variable's value, in the program being traced.
    #[track_caller]
    pub fn read(self) -> Tensor {
        Tensor::read(Op::Variable(self))
    }
}

impl Column {
    /// The batch's rows of this column, in the program being traced.
    #[track_caller]
    pub fn read(self) -> Tensor {
        Tensor::read(Op::Column(self))
    }
}
