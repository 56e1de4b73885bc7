//! The graph's operations as C statements, for a batch of one. `$` stands for the file's prefix.

use std::collections::BTreeSet;

use rollick_graph::{
    Binary, Column, Executor, Graph, MatMulLayout, Node, NodeId, Op, Reduction, Unary, Window,
};

use super::kernels::Kernel;
use super::scratch::Scratch;
use crate::policy::Policy;

/// An argument that holds a column.
pub struct Input {
    pub column: Column,
    pub name: String,
    pub is_float: bool,
}

impl Input {
    pub fn is(&self, node: &Node) -> bool {
        node.op == Op::Column(self.column)
    }
}

/// A graph in C.
#[derive(Default)]
pub struct Translation {
    /// Definitions of constant arrays.
    pub arrays: Vec<String>,
    pub kernels: BTreeSet<Kernel>,
    pub statements: Vec<String>,
    pub scratch: Scratch,
    /// A pointer to each node's floats. Those of stored nodes last to the end.
    pub values: Vec<String>,
}

impl Translation {
    pub fn of(graph: &Graph, policy: &Policy, inputs: &[Input]) -> Self {
        let (mut c, last_readers) = (Self::default(), last_readers(graph));
        for (id, node) in graph.nodes.iter().enumerate() {
            let input = inputs.iter().find(|input| input.is(node));
            let value = match (&node.op, input) {
                _ if is_view(graph, node) => c.values[node.inputs[0]].clone(),
                (Op::Variable(variable), _) => c.array(&policy.executor.to_vec(*variable)),
                (Op::Constant(bits), _) => c.array(bytemuck::cast_slice(bits)),
                (_, Some(input)) if input.is_float => input.name.clone(),
                _ => {
                    let start = c.scratch.take(node.shape.size(), id, last_readers[id]);
                    let out = format!("($_scratch + {start})");
                    match input {
                        Some(Input { name, .. }) => {
                            c.each(node.shape.size(), format!("{out}[i] = (float){name}[i]"));
                        }
                        None => c.compute(graph, node, &out),
                    }
                    out
                }
            };
            c.values.push(value);
        }
        c
    }

    /// Adds a loop over `i`.
    pub fn each(&mut self, count: usize, statement: String) {
        self.statements.push(format!("for (long i = 0; i < {count}; i++) {statement};"));
    }

    fn compute(&mut self, graph: &Graph, node: &Node, out: &str) {
        let x: Vec<_> = node.inputs.iter().map(|&input| self.values[input].clone()).collect();
        let shape = |which: usize| graph.nodes[node.inputs[which]].shape;
        let (from, to, size) = (shape(0), node.shape, node.shape.size());
        let (a, bias) = (x[0].as_str(), x.get(2).map_or("0", String::as_str));
        let mut set = |element: String| self.each(size, format!("{out}[i] = {element}"));

        match node.op {
            Op::Unary(op) => set(unary(op, &format!("{a}[i]"))),
            Op::Binary(op) => set(binary(op, &format!("{a}[i]"), &format!("{}[i]", x[1]))),
            Op::Select => set(format!("{a}[i] != 0.0f ? {}[i] : {}[i]", x[1], x[2])),
            Op::Repeat => set(format!("{a}[i % {}]", from.size())),
            Op::Expand(axis) => {
                let [_, len, inner] = around(to.dims(), axis);
                set(format!("{a}[i / {} * {inner} + i % {inner}]", len * inner));
            }
            Op::Slice(start) => set(format!("{a}[{}]", within(to.width(), from.width(), start))),
            Op::SwapAxes => {
                let [rows, columns, inner] = around(from.dims(), 1);
                let place = format!("i / {inner} % {rows} * {columns} + i / {}", rows * inner);
                set(format!("{a}[({place}) * {inner} + i % {inner}]"));
            }
            Op::Take(ref positions) => {
                let table = self.define("int32_t", positions.iter().map(u32::to_string), 12);
                let element = format!("{table}[i] < {} ? {a}[{table}[i]] : 0.0f", from.size());
                self.each(size, format!("{out}[i] = {element}"));
            }
            Op::MatMul(transposed) => {
                let layout = MatMulLayout::new(transposed, from, to);
                let sizes = [to.dims(), &[layout.terms], &layout.a, &layout.b];
                self.call(Kernel::MatMul, &[out, a, &x[1]], &sizes.concat());
            }
            Op::Pad(border) => {
                set("0.0f".into());
                let [narrow, wide] = [from, to].map(|image| image.size() / image.dims()[0]);
                let place = within(narrow, wide, border * (wide + to.width()));
                self.each(from.size(), format!("{out}[{place}] = {a}[i]"));
            }
            Op::Concat => {
                let mut start = 0;
                for (which, part) in x.iter().enumerate() {
                    let place = within(shape(which).width(), to.width(), start);
                    self.each(shape(which).size(), format!("{out}[{place}] = {part}[i]"));
                    start += shape(which).width();
                }
            }
            Op::Reduce(Reduction::Sum, axis) => {
                self.call(Kernel::Sum, &[out, a], &around(from.dims(), axis));
            }
            Op::Reduce(reduction, axis) => {
                let [outer, len, inner] = around(from.dims(), axis);
                let as_index = usize::from(reduction == Reduction::ArgMax);
                self.call(Kernel::Largest, &[out, a], &[outer, len, inner, as_index]);
            }
            Op::Linear => {
                let sizes = [size / to.width(), from.width(), to.width()];
                self.call(Kernel::Linear, &[out, a, &x[1], bias], &sizes);
            }
            Op::Conv(stride) => {
                let weights = shape(1);
                let sizes = [&from.dims()[1..2], &weights.dims()[..3], to.dims(), &[stride]];
                self.call(Kernel::Convolve, &[out, a, &x[1], bias], &sizes.concat());
            }
            Op::Pool(Window { kernel, stride, padding }) if node.inputs[0] == node.inputs[1] => {
                let sizes = [&from.dims()[..2], to.dims(), &[kernel, stride, padding]];
                self.call(Kernel::Pool, &[out, a], &sizes.concat());
            }
            Op::Standardize => {
                let [lines, width] = [size / to.width(), to.width()].map(|len| len.to_string());
                let epsilon = literal(Op::STANDARDIZE_EPSILON);
                self.call(Kernel::Standardize, &[out, a, &lines, &width, &epsilon], &[]);
            }
            ref op => unreachable!("acting has no {op:?} of {to}"),
        }
    }

    fn call(&mut self, kernel: Kernel, arguments: &[&str], sizes: &[usize]) {
        let sizes: String = sizes.iter().map(|size| format!(", {size}")).collect();
        self.kernels.insert(kernel);
        self.statements.push(format!("{kernel}({}{sizes});", arguments.join(", ")));
    }

    fn array(&mut self, values: &[f32]) -> String {
        self.define("float", values.iter().copied().map(literal), 6)
    }

    /// Adds a constant array, and returns its name.
    fn define(
        &mut self,
        kind: &str,
        items: impl Iterator<Item = String>,
        on_a_line: usize,
    ) -> String {
        let name = format!("$_constant_{}", self.arrays.len());
        let items: Vec<_> = items.map(|item| format!(" {item},")).collect();
        let lines: Vec<_> = items.chunks(on_a_line).map(<[String]>::concat).collect();
        self.arrays
            .push(format!("static const {kind} {name}[] = {{\n   {}\n}};\n", lines.join("\n   ")));
        name
    }
}

/// In a batch of one, a repeat may be no more than its input.
fn is_view(graph: &Graph, node: &Node) -> bool {
    matches!(node.op, Op::Reshape | Op::StopGradient | Op::Repeat)
        && graph.nodes[node.inputs[0]].shape.size() == node.shape.size()
}

/// For each node, the last that reads its memory, directly or through views.
fn last_readers(graph: &Graph) -> Vec<NodeId> {
    let mut last = vec![0; graph.nodes.len()];
    graph.stores.iter().for_each(|&(_, stored)| last[stored] = NodeId::MAX);
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        let reader = if is_view(graph, node) { last[id] } else { id };
        node.inputs.iter().for_each(|&input| last[input] = last[input].max(reader));
    }
    last
}

/// The elements before an axis, along it and after it.
fn around(dims: &[usize], axis: usize) -> [usize; 3] {
    [dims[..axis].iter().product(), dims[axis], dims[axis + 1..].iter().product()]
}

/// Where element `i` of narrow lines lies, when each is set into a wide line at `start`.
fn within(narrow: usize, wide: usize, start: usize) -> String {
    format!("i / {narrow} * {wide} + i % {narrow} + {start}")
}

/// The shortest text that reads back as the same float.
fn literal(value: f32) -> String {
    match value {
        f32::INFINITY => "INFINITY".into(),
        f32::NEG_INFINITY => "-INFINITY".into(),
        _ if value.is_nan() => "NAN".into(),
        _ => format!("{value:e}f"),
    }
}

fn unary(op: Unary, x: &str) -> String {
    match op {
        Unary::Neg => format!("-{x}"),
        Unary::Abs => format!("fabsf({x})"),
        Unary::Exp => format!("expf({x})"),
        Unary::Log => format!("logf({x})"),
        Unary::Sqrt => format!("sqrtf({x})"),
        Unary::Sin => format!("sinf({x})"),
        Unary::Cos => format!("cosf({x})"),
        Unary::Erf => format!("erff({x})"),
        Unary::Tanh => format!("tanhf({x})"),
        Unary::Sigmoid => format!("1.0f / (1.0f + expf(-{x}))"),
        Unary::Softplus => format!("fmaxf({x}, 0.0f) + log1pf(expf(-fabsf({x})))"),
        Unary::Relu => format!("{x} < 0.0f ? 0.0f : {x}"),
        Unary::Round => format!("rintf({x})"),
    }
}

fn binary(op: Binary, a: &str, b: &str) -> String {
    match op {
        Binary::Add => format!("{a} + {b}"),
        Binary::Sub => format!("{a} - {b}"),
        Binary::Mul => format!("{a} * {b}"),
        Binary::Div => format!("{a} / {b}"),
        Binary::Min => format!("{b} < {a} ? {b} : {a}"),
        Binary::Max => format!("{b} > {a} ? {b} : {a}"),
        Binary::Less => format!("(float)({a} < {b})"),
        Binary::Equal => format!("(float)({a} == {b})"),
        Binary::TanhBack | Binary::ReluBack => unreachable!("acting computes no gradient"),
    }
}
