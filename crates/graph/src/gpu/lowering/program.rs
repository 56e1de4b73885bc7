//! Lowers a program's passes, node by node.

use std::collections::BTreeSet;

use super::context::{Lowering, Operand};
use super::elements;
use crate::blueprint::ProgramEntry;
use crate::gpu::block::{Blocks, FIRST_POSITION, FIRST_ROW};
use crate::gpu::memory::{MemoryMap, words_in_a_row};
use crate::gpu::work::{Cost, Id, Kernel, Phase, Place, Work};
use crate::{Column, Element, MatMulLayout, Node, NodeId, Op, schedule};

pub fn program(
    ProgramEntry { graph, steps, .. }: &ProgramEntry,
    map: &MemoryMap,
    blocks: Blocks,
) -> Work {
    let (mut work, rows) = (Work::new("gather"), blocks.sequences * steps);
    let (arguments, arrays) =
        (work.memory(Place::Arguments, 0, FIRST_ROW + rows), vec![None; graph.nodes.len()]);
    let mut lowering =
        Lowering { work, graph, map, blocks, steps: *steps, rows, arguments, arrays };

    for stage in schedule::stages(graph, |_| None) {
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
            Op::Constant(_) => self.work.memory(Place::Shared, self.map.constant(op), len),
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
            Op::Expand(axis) => self.work.expand(x[0].0, shape.dims()[axis], shape.stride(axis)),
            Op::Reduce(reduction, axis) => self.work.reduce(reduction, x[0], axis),
            Op::Slice(start) => self.work.slice(x[0], start, shape.width()),
            Op::Recur(_) => self.work.slice(x[0], 0, shape.width()),
            Op::Concat => self.work.concat(x),
            Op::SwapAxes => self.work.swap_axes(x[0]),
            Op::Take(_) => {
                let positions =
                    self.work.memory(Place::Shared, self.map.constant(op), shape.size());
                self.work.take(x[0], positions)
            }
            Op::MatMul(transposed) => {
                self.work.matmul(MatMulLayout::new(transposed, x[0].1, shape), x[0].0, x[1].0)
            }
            Op::Repeat => self.repeat(x[0].0, len),
            Op::SumRows => {
                let (terms, _) = self.without_padding(x[0]);
                self.work.sum(terms, self.rows, len)
            }
            Op::Linear => {
                let product = self.work.product(self.lines(x[0]), self.lines(x[1]).transposed());
                self.with_bias(product, x.get(2))
            }
            Op::LinearBack => self.work.product(self.lines(x[0]), self.lines(x[1])),
            Op::SumOuter => {
                let [a, b] = [x[0], x[1]].map(|x| self.without_padding(x));
                self.work.product(self.lines(a).transposed(), self.lines(b))
            }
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
