//! Operations on elements, and along one axis.

use super::context::Operand;
use crate::gpu::work::{Cost, Id, Work, constants};
use crate::{Binary, MatMulLayout, Op, Reduction, Unary};

// Comparisons are spelt out because WGSL's `min` and `max` would drop a NaN.

pub fn unary(op: Unary) -> &'static str {
    match op {
        Unary::Neg => "-x",
        Unary::Abs => "abs(x)",
        Unary::Exp => "exp(x)",
        Unary::Log => "log(x)",
        Unary::Sqrt => "sqrt(x)",
        Unary::Sin => "sin(within_a_turn(x))",
        Unary::Cos => "cos(within_a_turn(x))",
        Unary::Erf => "erf(x)",
        Unary::Tanh => "stable_tanh(x)",
        Unary::Sigmoid => "sigmoid(x)",
        Unary::Softplus => "softplus(x)",
        Unary::Relu => "select(x, 0.0, x < 0.0)",
        Unary::Round => "round(x)",
    }
}

pub fn binary(op: Binary) -> &'static str {
    match op {
        Binary::Add => "a + b",
        Binary::Sub => "a - b",
        Binary::Mul => "a * b",
        Binary::Div => "a / b",
        Binary::Min => "select(a, b, a > b)",
        Binary::Max => "select(a, b, a < b)",
        Binary::Less => "f32(a < b)",
        Binary::Equal => "f32(a == b)",
        Binary::TanhBack => "a * (1.0 - b * b)",
        Binary::ReluBack => "select(0.0, a, b > 0.0)",
    }
}

impl Work {
    pub(super) fn reduce(&mut self, reduction: Reduction, (x, shape): Operand, axis: usize) -> Id {
        let (len, inner) = (shape.dims()[axis], shape.stride(axis));
        let result = match reduction {
            Reduction::Sum => return self.sum(x, len, inner),
            Reduction::Max => "return largest;",
            Reduction::ArgMax => "return f32(position);",
        };
        let search = include_str!("../shaders/largest.wgsl");
        let body = constants([("len", len), ("inner", inner)]) + search + result;
        self.formula(self.len(x) / len, Cost::Loop, &[("x", x)], body)
    }

    pub(super) fn slice(&mut self, (x, shape): Operand, start: usize, len: usize) -> Id {
        let index = format!("i / {len} * {} + {start} + i % {len}", shape.width());
        self.pick(self.len(x) / shape.width() * len, Cost::Move, x, index)
    }

    /// Two at a time, so that no formula needs many bindings.
    pub(super) fn concat(&mut self, parts: &[Operand]) -> Id {
        let join = |(a, left): (Id, usize), (b, right): (Id, usize)| {
            let sizes = constants([("left", left), ("right", right)]);
            let body = sizes + include_str!("../shaders/concat.wgsl");
            let len = self.len(a) + self.len(b);
            (self.formula(len, Cost::Move, &[("a", a), ("b", b)], body), left + right)
        };
        parts.iter().map(|&(x, shape)| (x, shape.width())).reduce(join).expect("some parts").0
    }

    pub(super) fn swap_axes(&mut self, (x, shape): Operand) -> Id {
        let (size, inner, a, b) = (shape.size(), shape.stride(1), shape.dims()[0], shape.dims()[1]);
        let line = format!("i / {inner} % {a} * {b} + i % {size} / {}", inner * a);
        let index = format!("i / {size} * {size} + ({line}) * {inner} + i % {inner}");
        self.pick(self.len(x), Cost::Move, x, index)
    }

    pub(super) fn take(&mut self, (x, shape): Operand, positions: Id) -> Id {
        let (size, count) = (shape.size(), self.len(positions));
        let body =
            constants([("size", size), ("count", count)]) + include_str!("../shaders/take.wgsl");
        let operands = [("x", x), ("positions", positions)];
        self.formula(self.len(x) / size * count, Cost::Repeat, &operands, body)
    }

    /// These matrices are many and small, so a thread takes one result.
    pub(super) fn matmul(&mut self, layout: MatMulLayout, left: Id, right: Id) -> Id {
        let MatMulLayout { rows, columns, terms, a, b } = layout;
        let sizes = constants([("rows", rows), ("columns", columns), ("terms", terms)]);
        let strides =
            constants([("a_row", a[0]), ("a_term", a[1]), ("b_column", b[0]), ("b_term", b[1])]);
        let body = sizes + &strides + include_str!("../shaders/matmul.wgsl");

        // Every element is read many times, so it must not be computed at each reading.
        let [left, right] =
            [left, right].map(|x| self.pick(self.len(x), Cost::Repeat, x, "i".into()));
        let len = self.len(left) / terms * columns;
        self.formula(len, Cost::Loop, &[("a", left), ("b", right)], body)
    }

    /// The result, and the factor that scaled each element.
    pub(super) fn standardize(&mut self, (x, shape): Operand) -> (Id, Id) {
        let width = shape.width();
        let mean = self.mean_of_line(x, width);
        let centred = self.map(&[("x", x), ("mean", mean)], "x - mean");
        let squares = self.map(&[("x", centred)], "x * x");
        let variance = self.mean_of_line(squares, width);

        let scale = format!("inverseSqrt(variance + {:e})", Op::STANDARDIZE_EPSILON);
        let scale = self.map(&[("variance", variance)], &scale);
        (self.map(&[("x", centred), ("scale", scale)], "x * scale"), scale)
    }

    pub(super) fn standardize_back(&mut self, v: Id, x: Operand) -> Id {
        let ((y, scale), width) = (self.standardize(x), x.1.width());
        let products = self.map(&[("v", v), ("y", y)], "v * y");
        let [mean, along] = [v, products].map(|terms| self.mean_of_line(terms, width));
        let operands = [("v", v), ("y", y), ("scale", scale), ("mean", mean), ("along", along)];
        self.map(&operands, "(v - mean - y * along) * scale")
    }

    /// For each element, the mean of its line.
    fn mean_of_line(&mut self, x: Id, width: usize) -> Id {
        let sum = self.sum(x, width, 1);
        let mean = self.map(&[("sum", sum)], &format!("sum / {width}.0"));
        self.expand(mean, width, 1)
    }
}
