//! The graph's operations as ONNX operators. Every value is a float tensor, batch axis first.

use std::collections::HashMap;
use std::iter::repeat_n;

use rollick_env::DType;
use rollick_graph::{Binary, Column, Executor, Graph, NodeId, Op, Reduction, Shape, Unary, Window};

use super::proto::{self, Attribute, Port, element};
use crate::policy::Policy;

/// ONNX's images are `[batch, C, H, W]` and its kernels `[O, C, KH, KW]`. These reorder ours.
const CHANNELS_FIRST: [i64; 4] = [0, 3, 1, 2];
const CHANNELS_LAST: [i64; 4] = [0, 2, 3, 1];
const OUTPUTS_FIRST: [i64; 4] = [3, 2, 0, 1];

/// Translates nodes on demand, so that the model holds only what its outputs need.
pub struct Translator<'a> {
    pub model: proto::Graph,
    /// The value that stands for each column.
    pub columns: Vec<(Column, String)>,
    graph: &'a Graph,
    policy: &'a Policy,
    translated: HashMap<NodeId, String>,
}

impl<'a> Translator<'a> {
    pub fn new(graph: &'a Graph, policy: &'a Policy) -> Self {
        let model = proto::Graph { name: "policy".into(), ..Default::default() };
        Self { model, columns: Vec::new(), graph, policy, translated: HashMap::new() }
    }

    /// The name of a node's value.
    pub fn value(&mut self, id: NodeId) -> String {
        if !self.translated.contains_key(&id) {
            let name = self.translate(id);
            self.translated.insert(id, name);
        }
        self.translated[&id].clone()
    }

    pub fn output(&mut self, name: &str, value: String, dtype: DType, dims: &[usize]) {
        self.cast(value, dtype);
        name.clone_into(&mut self.model.nodes.last_mut().expect("the cast").output);
        self.model.outputs.push(Port::batched(name, dtype, dims));
    }

    pub fn cast(&mut self, value: String, dtype: DType) -> String {
        self.apply("Cast", vec![value], vec![Attribute::integer("to", element(dtype).into())])
    }

    pub fn reshape(&mut self, value: String, batched: bool, dims: &[usize]) -> String {
        let shape = self.integers(batched.then_some(-1).into_iter().chain(signed(dims)));
        self.apply("Reshape", vec![value, shape], vec![])
    }

    /// A stretch of the last axis.
    pub fn slice(&mut self, value: String, start: usize, len: usize) -> String {
        let [start, end, axis] =
            [start as i64, (start + len) as i64, -1].map(|number| self.integers([number]));
        self.apply("Slice", vec![value, start, end, axis], vec![])
    }

    fn translate(&mut self, id: NodeId) -> String {
        let node = &self.graph.nodes[id];
        let (dims, batched) = (node.shape.dims(), node.shape.is_batched());
        let mut inputs = self.operands(id);

        match &node.op {
            Op::Column(column) => {
                self.columns.iter().find(|bound| bound.0 == *column).expect("an input").1.clone()
            }
            Op::Variable(variable) => {
                let named = self
                    .policy
                    .design
                    .blueprint
                    .named_variables()
                    .find(|named| named.1 == *variable);
                self.floats(
                    named.map(|named| named.0),
                    dims,
                    self.policy.executor.to_vec(*variable),
                )
            }
            Op::Constant(bits) => {
                self.floats(None, dims, bits.iter().copied().map(f32::from_bits).collect())
            }
            Op::Unary(op) => self.apply(unary_name(*op), inputs, vec![]),
            Op::Binary(op) => {
                let result = self.apply(binary_name(*op), inputs, vec![]);
                if matches!(op, Binary::Less | Binary::Equal) {
                    self.cast(result, DType::Float32)
                } else {
                    result
                }
            }
            Op::Select => {
                inputs[0] = self.cast(inputs[0].clone(), DType::Bool);
                self.apply("Where", inputs, vec![])
            }
            Op::StopGradient => inputs.remove(0),
            Op::Reshape => self.reshape(inputs.remove(0), batched, dims),
            Op::Slice(start) => self.slice(inputs.remove(0), *start, dims[dims.len() - 1]),
            Op::Concat => self.apply("Concat", inputs, vec![Attribute::integer("axis", -1)]),
            Op::Expand(_) => {
                inputs.push(self.integers(signed(dims)));
                self.apply("Expand", inputs, vec![])
            }
            Op::Repeat => {
                let batch = self.apply(
                    "Shape",
                    vec![self.columns[0].1.clone()],
                    vec![Attribute::integer("end", 1)],
                );
                let fixed = self.integers(signed(dims));
                inputs.push(self.apply(
                    "Concat",
                    vec![batch, fixed],
                    vec![Attribute::integer("axis", 0)],
                ));
                self.apply("Expand", inputs, vec![])
            }
            Op::Reduce(reduction, axis) => {
                self.reduce(*reduction, inputs.remove(0), *axis as i64 + i64::from(batched))
            }
            Op::Linear if dims.len() == 1 => {
                self.apply("Gemm", inputs, vec![Attribute::integer("transB", 1)])
            }
            Op::Linear => {
                let weight = self.transpose(inputs[1].clone(), &[1, 0]);
                let product = self.apply("MatMul", vec![inputs[0].clone(), weight], vec![]);
                match inputs.get(2) {
                    Some(bias) => self.apply("Add", vec![product, bias.clone()], vec![]),
                    None => product,
                }
            }
            Op::MatMul(transposed) => {
                for which in (0..2).filter(|&which| transposed[which]) {
                    inputs[which] = self.swap(inputs[which].clone(), node.shape, 1);
                }
                self.apply("MatMul", inputs, vec![])
            }
            Op::SwapAxes => self.swap(inputs.remove(0), node.shape, 0),
            Op::Take(positions) => {
                let size = self.graph.nodes[node.inputs[0]].shape.size();
                let mut flat = self.reshape(inputs.remove(0), batched, &[size]);
                if positions.contains(&(size as u32)) {
                    let zeros = if batched { 3 } else { 1 };
                    let pads = self.integers(repeat_n(0, zeros).chain([1]));
                    flat = self.apply("Pad", vec![flat, pads], vec![]);
                }

                let positions = self.integers(positions.iter().copied().map(i64::from));
                let axis = Attribute::integer("axis", -1);
                let taken = self.apply("Gather", vec![flat, positions], vec![axis]);
                self.reshape(taken, batched, dims)
            }
            Op::Standardize => {
                let width = dims[dims.len() - 1];
                inputs.push(self.floats(None, &[width], vec![1.0; width]));
                let epsilon = Attribute::float("epsilon", Op::STANDARDIZE_EPSILON);
                self.apply(
                    "LayerNormalization",
                    inputs,
                    vec![Attribute::integer("axis", -1), epsilon],
                )
            }
            &Op::Pad(border) => {
                let each_side = [0, border as i64, border as i64, 0];
                inputs.push(self.integers(each_side.repeat(2)));
                self.apply("Pad", inputs, vec![])
            }
            &Op::Conv(stride) => {
                inputs[1] = self.transpose(inputs[1].clone(), &OUTPUTS_FIRST);
                let strides = Attribute::integers("strides", &[stride as i64; 2]);
                self.apply_to_image("Conv", inputs, vec![strides])
            }
            &Op::Pool(Window { kernel, stride, padding }) if node.inputs[0] == node.inputs[1] => {
                let attributes = vec![
                    Attribute::integers("kernel_shape", &[kernel as i64; 2]),
                    Attribute::integers("strides", &[stride as i64; 2]),
                    Attribute::integers("pads", &[padding as i64; 4]),
                ];
                self.apply_to_image("MaxPool", vec![inputs.remove(0)], attributes)
            }
            Op::RowCount
            | Op::SumRows
            | Op::LinearBack
            | Op::SumOuter
            | Op::ConvBack(_)
            | Op::SumPatches(_)
            | Op::Crop(_)
            | Op::Pool(_)
            | Op::PoolBack(_)
            | Op::StandardizeBack
            | Op::Unroll(_)
            | Op::Recur(_)
            | Op::RecurBack(_)
            | Op::RecurTangent(_) => {
                unreachable!("acting has no {:?} of {}", node.op, node.shape)
            }
        }
    }

    /// Beside a truly batched operand, ONNX's own broadcasting takes the place of a repeat.
    fn operands(&mut self, id: NodeId) -> Vec<String> {
        let nodes = &self.graph.nodes;
        let is_repeat = |input: NodeId| nodes[input].op == Op::Repeat;
        let broadcasts = matches!(nodes[id].op, Op::Binary(_) | Op::Select)
            && !nodes[id].inputs.iter().copied().all(is_repeat);

        let source = |&input: &NodeId| {
            if broadcasts && is_repeat(input) { nodes[input].inputs[0] } else { input }
        };
        nodes[id].inputs.iter().map(|input| self.value(source(input))).collect()
    }

    fn reduce(&mut self, reduction: Reduction, value: String, axis: i64) -> String {
        match reduction {
            Reduction::Sum => {
                let axes = self.integers([axis]);
                self.apply("ReduceSum", vec![value, axes], vec![])
            }
            Reduction::Max => {
                self.apply("ReduceMax", vec![value], vec![Attribute::integers("axes", &[axis])])
            }
            Reduction::ArgMax => {
                let index =
                    self.apply("ArgMax", vec![value], vec![Attribute::integer("axis", axis)]);
                self.cast(index, DType::Float32)
            }
        }
    }

    /// Applies an operator whose first input and result have their channels first.
    fn apply_to_image(
        &mut self,
        operator: &str,
        mut inputs: Vec<String>,
        attributes: Vec<Attribute>,
    ) -> String {
        inputs[0] = self.transpose(inputs[0].clone(), &CHANNELS_FIRST);
        let result = self.apply(operator, inputs, attributes);
        self.transpose(result, &CHANNELS_LAST)
    }

    /// Swaps a fixed axis with the next, in a value that has as many axes as `shape`.
    fn swap(&mut self, value: String, shape: Shape, axis: usize) -> String {
        let first = usize::from(shape.is_batched());
        let mut order: Vec<_> = (0..(first + shape.dims().len()) as i64).collect();
        order.swap(first + axis, first + axis + 1);
        self.transpose(value, &order)
    }

    fn transpose(&mut self, value: String, order: &[i64]) -> String {
        self.apply("Transpose", vec![value], vec![Attribute::integers("perm", order)])
    }

    fn apply(&mut self, operator: &str, inputs: Vec<String>, attributes: Vec<Attribute>) -> String {
        let output = format!("{operator}_{}", self.model.nodes.len());
        self.model.nodes.push(proto::Node {
            inputs,
            output: output.clone(),
            operator: operator.into(),
            attributes,
        });
        output
    }

    fn floats(&mut self, name: Option<String>, dims: &[usize], values: Vec<f32>) -> String {
        let bytes = values.into_iter().flat_map(f32::to_le_bytes).collect();
        self.initializer(name, DType::Float32, signed(dims).collect(), bytes)
    }

    fn integers(&mut self, values: impl IntoIterator<Item = i64>) -> String {
        let bytes: Vec<_> = values.into_iter().flat_map(i64::to_le_bytes).collect();
        self.initializer(None, DType::Int64, vec![bytes.len() as i64 / 8], bytes)
    }

    fn initializer(
        &mut self,
        name: Option<String>,
        dtype: DType,
        dims: Vec<i64>,
        bytes: Vec<u8>,
    ) -> String {
        let name = name.unwrap_or_else(|| format!("constant_{}", self.model.initializers.len()));
        self.model.initializers.push(proto::Tensor {
            dims,
            element: element(dtype),
            name: name.clone(),
            bytes,
        });
        name
    }
}

fn signed(dims: &[usize]) -> impl Iterator<Item = i64> {
    dims.iter().map(|&len| len as i64)
}

fn unary_name(op: Unary) -> &'static str {
    match op {
        Unary::Neg => "Neg",
        Unary::Abs => "Abs",
        Unary::Exp => "Exp",
        Unary::Log => "Log",
        Unary::Sqrt => "Sqrt",
        Unary::Sin => "Sin",
        Unary::Cos => "Cos",
        Unary::Erf => "Erf",
        Unary::Tanh => "Tanh",
        Unary::Sigmoid => "Sigmoid",
        Unary::Softplus => "Softplus",
        Unary::Relu => "Relu",
        Unary::Round => "Round",
    }
}

fn binary_name(op: Binary) -> &'static str {
    match op {
        Binary::Add => "Add",
        Binary::Sub => "Sub",
        Binary::Mul => "Mul",
        Binary::Div => "Div",
        Binary::Min => "Min",
        Binary::Max => "Max",
        Binary::Less => "Less",
        Binary::Equal => "Equal",
        Binary::TanhBack | Binary::ReluBack => unreachable!("acting computes no gradient"),
    }
}
