//! Turns a graph into [`Work`] for blocks of one size.

mod descent;
mod elements;
mod image;
mod recurrence;

use std::collections::BTreeSet;

pub use descent::{blend, descent};

use super::block::{Blocks, FIRST_POSITION, FIRST_ROW};
use super::memory::{Map, words_in_a_row};
use super::work::{Cost, Id, Kernel, Phase, Place, Product, Work};
use crate::blueprint::ProgramEntry;
use crate::{Column, Element, Graph, Node, NodeId, Op, Shape, schedule};

/// A sum over rows is split into products of at least this many terms, to give every core work.
const TERMS_IN_A_PRODUCT: usize = 256;
/// The most floats in the results of those products together.
const PARTIAL_FLOATS: usize = 1 << 22;

struct Lowering<'a> {
    work: Work,
    graph: &'a Graph,
    map: &'a Map,
    blocks: Blocks,
    /// The rows in a sequence, and in a block.
    steps: usize,
    rows: usize,
    arguments: Id,
    /// Each node's latest array. Every pass computes its own.
    arrays: Vec<Option<Id>>,
}

/// An operand's array, with its shape.
type Operand = (Id, Shape);

pub fn program(
    ProgramEntry { graph, steps, .. }: &ProgramEntry,
    map: &Map,
    blocks: Blocks,
) -> Work {
    let (mut work, rows) = (Work::new("gather"), blocks.sequences * steps);
    let (arguments, arrays) =
        (work.memory(Place::Arguments, 0, FIRST_ROW + rows), vec![None; graph.nodes.len()]);
    let mut lowering =
        Lowering { work, graph, map, blocks, steps: *steps, rows, arguments, arrays };

    for stage in schedule::stages(graph) {
        lowering.begin(Phase::ForEachBlock);
        let nodes: BTreeSet<_> = stage.branches.iter().flat_map(|branch| &branch.nodes).collect();
        nodes.into_iter().for_each(|&id| lowering.lower(id));
        let stores = stage.branches.iter().flat_map(|branch| &branch.stores);
        stores.for_each(|&(column, id)| lowering.store(column, id));

        lowering.begin(Phase::Once);
        stage.shared.iter().for_each(|&id| lowering.lower(id));
    }

    lowering.work.label = "assign";
    for &(variable, id) in &graph.assignments {
        let (range, value) = (map.variables.range(variable), lowering.operand(id).0);
        let body = format!("$out[{} + i] = $value(i);", range.start);
        lowering.work.change(Place::Shared, range.len(), &[("value", value)], body);
    }
    lowering.work
}

impl Lowering<'_> {
    /// With one block there is one phase, and formulas fuse across what would have been several.
    fn begin(&mut self, phase: Phase) {
        if self.blocks.are_several {
            self.work.phases.push(phase);
        }
    }

    fn operand(&self, id: NodeId) -> Operand {
        (self.arrays[id].expect("a node comes after its inputs"), self.graph.nodes[id].shape)
    }

    fn len_of(&self, shape: Shape) -> usize {
        shape.size() * if shape.is_batched() { self.rows } else { 1 }
    }

    fn lower(&mut self, id: NodeId) {
        let node = &self.graph.nodes[id];
        let x: Vec<_> = node.inputs.iter().map(|&input| self.operand(input)).collect();
        self.work.label = node.op.kind();

        let array = self.array_of(node, &x);
        let is_partial = node.sums_rows() && self.blocks.are_several;
        self.arrays[id] = Some(if is_partial { self.total_over_blocks(array) } else { array });
    }

    fn array_of(&mut self, &Node { ref op, shape, .. }: &Node, x: &[Operand]) -> Id {
        let len = self.len_of(shape);
        match *op {
            Op::Column(column) => self.gather(column),
            Op::Variable(variable) => {
                let start = self.map.variables.range(variable).start;
                let array = self.work.memory(Place::Shared, start, len);
                let changes = self.graph.assignments.iter().any(|&(each, _)| each == variable);
                if changes { self.snapshot(array) } else { array }
            }
            Op::Constant(ref bits) => self.work.memory(Place::Shared, self.map.constant(bits), len),
            Op::RowCount => {
                let body = "return f32($block(0));".into();
                self.work.formula(1, Cost::Move, &[("block", self.arguments)], body)
            }
            Op::Unary(op) => self.work.map(&[("x", x[0].0)], elements::unary(op)),
            Op::Binary(op) => self.work.map(&[("a", x[0].0), ("b", x[1].0)], elements::binary(op)),
            Op::Select => {
                let operands = [("condition", x[0].0), ("a", x[1].0), ("b", x[2].0)];
                self.work.map(&operands, "select(a, b, condition == 0.0)")
            }
            Op::Reshape | Op::StopGradient => x[0].0,
            Op::Expand(axis) => self.work.expand(x[0].0, shape.dims()[axis], inner(shape, axis)),
            Op::Reduce(reduction, axis) => self.work.reduce(reduction, x[0], axis),
            Op::Slice(start) => self.work.slice(x[0], start, shape.width()),
            Op::Recur(_) => self.work.slice(x[0], 0, shape.width()),
            Op::Concat => self.work.concat(x),
            Op::SwapAxes => self.work.swap_axes(x[0]),
            Op::Repeat => self.repeat(x[0].0, len),
            Op::SumRows => {
                let terms = self.without_padding(x[0].0);
                self.work.sum(terms, self.rows, len)
            }
            Op::Linear => {
                let product = self.times(x[0].0, x[0].1.width(), x[1].0, true);
                self.with_bias(product, x.get(2))
            }
            Op::LinearBack => self.times(x[0].0, x[0].1.width(), x[1].0, false),
            Op::SumOuter => self.sum_outer([x[0].0, x[1].0], [x[0].1.width(), x[1].1.width()]),
            Op::Conv(stride) => self.conv(x, shape, stride),
            Op::ConvBack(stride) => self.conv_back(x[0], x[1], shape, stride),
            Op::SumPatches(stride) => self.sum_patches(x[0], x[1], shape, stride),
            Op::Pad(border) => self.shift(x[0], shape, [0, border]),
            Op::Crop(border) => self.shift(x[0], shape, [border, 0]),
            Op::Pool(window) => self.pool(x[0], x[1].0, shape, window),
            Op::PoolBack(window) => self.pool_back(x[0], x[1], window),
            Op::Standardize => self.work.standardize(x[0]).0,
            Op::StandardizeBack => self.work.standardize_back(x[0].0, x[1]),
            Op::Unroll(cell) => self.unroll(cell, x),
            Op::RecurBack(cell) => self.recur_back(cell, x),
            Op::RecurTangent(cell) => self.recur_tangent(cell, x),
        }
    }

    fn gather(&mut self, column: Column) -> Id {
        let (width, words) = (column.shape.size(), words_in_a_row(column));
        let element = match column.element {
            Element::F32 => format!("$table(row * {words} + k)"),
            Element::U8 => format!("f32(extractBits($table(row * {words} + k / 4), k % 4 * 8, 8))"),
        };
        let body = format!("{} return {element};", find_row(column, "return 0.0;"));
        let table = self.work.memory(Place::Table(column), 0, column.rows * words);
        let operands = [("block", self.arguments), ("table", table)];
        self.work.formula(self.rows * width, Cost::Move, &operands, body)
    }

    fn store(&mut self, column: Column, id: NodeId) {
        let (width, value) = (column.shape.size(), self.operand(id).0);
        let body = format!("{} $out[row * {width} + k] = $value(i);", find_row(column, "return;"));
        let operands = [("block", self.arguments), ("value", value)];
        self.work.label = "store";
        self.work.change(Place::Table(column), self.rows * width, &operands, body);
    }

    /// A copy that later assignments leave alone.
    fn snapshot(&mut self, x: Id) -> Id {
        self.fill(self.work.len(x), &[("x", x)], "$out[i] = $x(i);".into())
    }

    fn total_over_blocks(&mut self, x: Id) -> Id {
        let body =
            format!("$out[i] = select($out[i], 0.0, $block({FIRST_POSITION}) == 0) + $x(i);");
        self.fill(self.work.len(x), &[("block", self.arguments), ("x", x)], body)
    }

    fn fill(&mut self, len: usize, operands: &[(&'static str, Id)], body: String) -> Id {
        self.work.kernel(Kernel { body, threads: len, rounds: 1, target: None }, len, operands)
    }

    /// Zeros in the rows that are padding, which may have come to hold NaN.
    fn without_padding(&mut self, x: Id) -> Id {
        if !self.blocks.has_padding {
            return x;
        }
        let len = self.work.len(x);
        let row = format!("$block({FIRST_ROW} + i / {})", len / self.rows);
        let body = format!("if {row} == NO_ROW {{ return 0.0; }} return $x(i);");
        self.work.formula(len, Cost::Move, &[("block", self.arguments), ("x", x)], body)
    }

    fn repeat(&mut self, x: Id, len: usize) -> Id {
        self.work.pick(len, Cost::Repeat, x, format!("i % {}", self.work.len(x)))
    }

    /// Lines of `width` times a weight, or times its transpose.
    fn times(&mut self, x: Id, width: usize, weight: Id, transposed: bool) -> Id {
        let sizes = [self.work.len(x) / width, width, self.work.len(weight) / width];
        self.work.product(Product { batches: 1, sizes, transposed: [false, transposed] }, x, weight)
    }

    fn with_bias(&mut self, x: Id, bias: Option<&Operand>) -> Id {
        let Some(&(bias, _)) = bias else { return x };
        let bias = self.repeat(bias, self.work.len(x));
        self.work.map(&[("x", x), ("bias", bias)], "x + bias")
    }

    /// `aᵀ b`, for lines of `m` and of `n`.
    fn sum_outer(&mut self, operands: [Id; 2], [m, n]: [usize; 2]) -> Id {
        let [a, b] = operands.map(|x| self.without_padding(x));
        let lines = self.work.len(a) / m;
        let most = (lines / TERMS_IN_A_PRODUCT).min(PARTIAL_FLOATS / (m * n));
        let batches = (2..=most).rfind(|&count| lines.is_multiple_of(count)).unwrap_or(1);

        let product =
            Product { batches, sizes: [m, lines / batches, n], transposed: [true, false] };
        let partial = self.work.product(product, a, b);
        self.work.sum(partial, batches, m * n)
    }
}

/// WGSL that finds the `row` of a column, and the place `k` in it, for element `i` of a block.
fn find_row(column: Column, on_padding: &str) -> String {
    let width = column.shape.size();
    let row = match column.by_position {
        true => format!("$block({FIRST_POSITION}) + i / {width}"),
        false => "named".into(),
    };
    format!(
        "let named = $block({FIRST_ROW} + i / {width});
        if named == NO_ROW {{ {on_padding} }}
        let row = {row};
        let k = i % {width};"
    )
}

/// The elements from one index of an axis to the next.
fn inner(shape: Shape, axis: usize) -> usize {
    shape.dims()[axis + 1..].iter().product()
}
