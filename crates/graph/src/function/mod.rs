//! Traced functions as data: written, read back, and called inside another trace.

mod format;
mod limits;
mod signature;
mod validate;

use std::panic::Location;

pub use signature::{Argument, Signature};

use crate::tape::{self, Mode, STRAY_TENSOR};
use crate::{GraphError, Op, Shape, Tensor};
use format::{Definition, StoredNode};

/// A piece of graph from inputs and parameters to outputs, which belongs to no blueprint.
///
/// It holds no weights. A caller passes tensors for those, so one function can serve a network and
/// its target. A call records the function's operations in the caller's trace, where they are
/// differentiated and planned like any others.
///
/// ```
/// use rollick_graph::{Blueprint, Element, Function, Signature};
///
/// let signature = Signature::default().input("x", &[3]).parameter("weight", &[2, 3]);
/// let layer = Function::trace(signature, |inputs, parameters| {
///     Ok(vec![inputs[0].linear(parameters[0], None).tanh()])
/// })?;
/// let layer = Function::from_bytes(&layer.to_bytes())?;
///
/// let mut blueprint = Blueprint::default();
/// let weight = blueprint.scratch(&layer.signature().parameters[0].dims);
/// let x = blueprint.column(Element::F32, &[3], 8);
/// let y = blueprint.column(Element::F32, layer.output_shapes()[0].dims(), 8);
/// blueprint.program(8, |outputs| {
///     let results = layer.call(&[x.read()], &[weight.read()]).unwrap();
///     outputs.store(y, results[0]);
///
///     let error = layer.call(&[weight.read()], &[weight.read()]).unwrap_err();
///     assert_eq!(error.message, r#"argument "x" is [batch, 3], not [2, 3]"#);
/// });
/// # Ok::<(), rollick_graph::GraphError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    definition: Definition,
    output_shapes: Vec<Shape>,
}

impl Function {
    /// Traces `body`, which maps the signature's inputs and parameters to the outputs.
    ///
    /// No operation in it panics. The first that fails becomes the error, with its line, unless
    /// `body` returns an error itself; see [`Tensor::checked`]. It may call other functions, but
    /// not read variables or columns, or take derivatives.
    #[track_caller]
    pub fn trace(
        signature: Signature,
        body: impl FnOnce(&[Tensor], &[Tensor]) -> Result<Vec<Tensor>, GraphError>,
    ) -> Result<Self, GraphError> {
        let location = Some(Location::caller());
        let at_caller = |message| GraphError { message, location };
        let shapes = signature.shapes().map_err(at_caller)?;

        let (outputs, nodes) = tape::record(Mode::Function, || {
            let arguments: Vec<_> = shapes.into_iter().map(Tensor::placeholder).collect();
            let (inputs, parameters) = arguments.split_at(signature.inputs.len());
            let outputs = body(inputs, parameters)?;

            tape::check()?;
            match outputs.iter().all(Tensor::is_on_tape) {
                true => Ok(outputs.iter().map(|output| output.id).collect()),
                false => Err(at_caller(STRAY_TENSOR.into())),
            }
        });

        // By way of its bytes, so that every function that traces can also be read.
        Self::read(&Definition::new(signature, nodes, outputs?).write()).map_err(at_caller)
    }

    /// Reads what [`Function::to_bytes`] wrote. The bytes need not be trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, GraphError> {
        Self::read(bytes).map_err(|message| GraphError { message, location: None })
    }

    /// The function as JSON. Equal functions give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.definition.write()
    }

    /// What a call must pass.
    pub fn signature(&self) -> &Signature {
        &self.definition.signature
    }

    /// The shapes of what a call returns.
    pub fn output_shapes(&self) -> &[Shape] {
        &self.output_shapes
    }

    /// The numbers in all of its results and intermediate results, for one row.
    pub fn elements(&self) -> usize {
        self.definition.nodes.iter().map(|node| node.dims.iter().product::<usize>()).sum()
    }

    /// Whether a row's results depend on that row alone: on no sum over rows, and no earlier step.
    pub fn is_row_wise(&self) -> bool {
        let mut ops = self.definition.nodes.iter().map(|node| &node.op);
        !ops.any(|op| matches!(op, Op::RowCount | Op::SumRows | Op::Recur(_) | Op::Unroll(_)))
    }

    /// Zeros for each input, in the program or function being traced.
    pub fn zero_inputs(&self) -> Vec<Tensor> {
        let zeros =
            |input: &Argument| Tensor::from(0.0).broadcast_to(Shape::new(true, &input.dims));
        self.signature().inputs.iter().map(zeros).collect()
    }

    /// Applies the function in the program or function being traced.
    #[track_caller]
    pub fn call(
        &self,
        inputs: &[Tensor],
        parameters: &[Tensor],
    ) -> Result<Vec<Tensor>, GraphError> {
        tape::check()?;
        if let Err(message) = self.check_arguments(inputs, parameters) {
            return Err(GraphError::new(message));
        }

        let mut values = [inputs, parameters].concat();
        for node in &self.definition.nodes {
            values.push(apply(node, &values));
        }
        Ok(self.definition.outputs.iter().map(|&id| values[id]).collect())
    }

    fn read(bytes: &[u8]) -> Result<Self, String> {
        let definition = Definition::read(bytes)?;
        Ok(Self { output_shapes: validate::output_shapes(&definition)?, definition })
    }

    fn check_arguments(&self, inputs: &[Tensor], parameters: &[Tensor]) -> Result<(), String> {
        let signature = self.signature();
        for (kind, wanted, given) in [
            ("inputs", signature.inputs.len(), inputs.len()),
            ("parameters", signature.parameters.len(), parameters.len()),
        ] {
            if given != wanted {
                return Err(format!("the number of {kind} is {wanted}, not {given}"));
            }
        }

        let tensors = inputs.iter().chain(parameters);
        if !tape::is_recording() || !tensors.clone().all(Tensor::is_on_tape) {
            return Err(STRAY_TENSOR.into());
        }

        for ((Argument { name, dims }, batched), tensor) in signature.arguments().zip(tensors) {
            let shape = Shape::new(batched, dims);
            if tensor.shape != shape {
                return Err(format!("argument {name:?} is {shape}, not {}", tensor.shape));
            }
        }
        Ok(())
    }
}

fn apply(StoredNode { op, inputs, dims }: &StoredNode, values: &[Tensor]) -> Tensor {
    let x: Vec<_> = inputs.iter().map(|&id| values[id]).collect();

    // A cell is traced afresh, because its nodes depend on the length of the caller's sequences.
    let recur = |cell| x[0].recur(cell, x[1], x.get(4).copied(), x[2], x[3]);
    match *op {
        Op::Recur(cell) => recur(cell).0,
        Op::Unroll(cell) => recur(cell).1,
        _ => Tensor::apply_with_dims(op.clone(), &x, dims),
    }
}
