//! Chooses the kernel for each product, and the layout in which that needs its weights.

use std::collections::HashSet;

use super::place::Place;
use crate::cpu::memory::{MAX_LANES, padded};
use crate::{Blueprint, Graph, Node, Op, SimdLevel, Variable};

/// Beyond this many weights, a few rows wait for memory and not for the multipliers.
const CACHED_WEIGHTS: usize = 1 << 17;
/// A product runs in bfloat16 if its sizes are multiples of this. That leaves a network's first and
/// last layers, which are cheap and the most sensitive, in single precision.
const PAIRED_WIDTH: usize = 2 * MAX_LANES;

/// How a product is computed. An index is that of its [`Packing`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kernel {
    Usual,
    /// The usual one, unless the batch has [few rows](has_few_rows).
    MayHaveFewRows(usize),
    /// In bfloat16.
    Paired(usize),
    /// A weight's gradient in bfloat16.
    PairedTiles,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Packing {
    pub weight: Place,
    pub form: Form,
}

/// By the function of [`pack`](crate::cpu::kernels::pack) that makes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    ByColumns,
    TransposedByColumns,
    PairedElements,
    PairedRows,
}

pub fn has_few_rows(rows: usize, lanes: usize) -> bool {
    2 * rows <= lanes
}

impl Packing {
    pub fn len(&self) -> usize {
        let (size, width) = (self.weight.shape.size(), self.weight.shape.width());
        match self.form {
            Form::ByColumns => size,
            Form::TransposedByColumns => size / width * padded(width),
            Form::PairedElements | Form::PairedRows => size / 2,
        }
    }
}

/// Collects the packings of all programs, which share them.
pub struct Packings {
    pub all: Vec<Packing>,
    level: SimdLevel,
    /// Whole sequences use these in single precision, so one step must too.
    recurrent: HashSet<Variable>,
}

impl Packings {
    pub fn new(blueprint: &Blueprint, level: SimdLevel) -> Self {
        let graphs = blueprint.programs.iter().map(|program| &program.graph);
        let recurrent = graphs.flat_map(|graph| {
            let cells = graph.nodes.iter().filter(|node| matches!(node.op, Op::Unroll(_)));
            cells.filter_map(|node| weight_of(graph, node))
        });
        Self { all: Vec::new(), level, recurrent: recurrent.collect() }
    }

    /// A program that `acts` has single rows, and takes no gradient.
    pub fn kernel(&mut self, graph: &Graph, node: &Node, inputs: &[Place], acts: bool) -> Kernel {
        let (weight, paired_form) = match node.op {
            Op::Linear | Op::ConvBack(_) => (inputs[1], Form::PairedElements),
            Op::LinearBack | Op::Conv(_) => (inputs[1], Form::PairedRows),
            Op::SumOuter | Op::SumPatches(_) if self.pairs(node.shape.dims()) => {
                return Kernel::PairedTiles;
            }
            _ => return Kernel::Usual,
        };
        // A weight that the program computes would have to be packed on every run.
        let Some(variable) = weight_of(graph, node) else { return Kernel::Usual };
        if self.pairs(weight.shape.dims()) && !self.recurrent.contains(&variable) {
            return Kernel::Paired(self.index_of(Packing { weight, form: paired_form }));
        }

        let suits = acts
            && node.shape.width().is_multiple_of(MAX_LANES)
            && weight.shape.size() <= CACHED_WEIGHTS;
        let form = match node.op {
            Op::Linear if suits => Form::TransposedByColumns,
            Op::Conv(_) if suits => Form::ByColumns,
            _ => return Kernel::Usual,
        };
        Kernel::MayHaveFewRows(self.index_of(Packing { weight, form }))
    }

    /// Whether weights of this shape are multiplied in bfloat16.
    fn pairs(&self, dims: &[usize]) -> bool {
        let [ref others @ .., width] = *dims else { return false };
        let is_wide = |size: usize| size.is_multiple_of(PAIRED_WIDTH);
        let has_pairs = others.last().is_some_and(|channels| channels.is_multiple_of(2));
        self.level.is_bfloat16() && has_pairs && is_wide(width) && is_wide(others.iter().product())
    }

    fn index_of(&mut self, packing: Packing) -> usize {
        self.all.iter().position(|own| *own == packing).unwrap_or_else(|| {
            self.all.push(packing);
            self.all.len() - 1
        })
    }
}

fn weight_of(graph: &Graph, node: &Node) -> Option<Variable> {
    match graph.nodes[graph.owner(node.inputs[1])].op {
        Op::Variable(variable) => Some(variable),
        _ => None,
    }
}
