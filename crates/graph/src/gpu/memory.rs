//! Where the variables, constants and columns lie on the device.

use std::collections::HashMap;

use crate::layout::Layout;
use crate::{Blueprint, Column, Element, Op, Optimizer};

/// In floats: a line of a card's cache.
const ALIGNMENT: usize = 32;

/// An optimiser records its last norm, and whether any has not been finite.
pub const RECORD_LEN: usize = 2;

/// The shared buffer: the variables, each optimiser's record, and every program's constants.
pub struct MemoryMap {
    pub variables: Layout,
    constants: HashMap<Vec<u32>, usize>,
    pub len: usize,
}

impl MemoryMap {
    pub fn new(blueprint: &Blueprint) -> Self {
        let variables = Layout::new(blueprint, ALIGNMENT);
        let records = RECORD_LEN * blueprint.optimizers.len();
        let mut len = variables.len + records.next_multiple_of(ALIGNMENT);

        let mut constants = HashMap::new();
        for node in blueprint.programs.iter().flat_map(|program| &program.graph.nodes) {
            if let Some(bits) = constant_bits(&node.op) {
                constants.entry(bits).or_insert_with_key(|bits| {
                    let end = len + bits.len().next_multiple_of(ALIGNMENT);
                    std::mem::replace(&mut len, end)
                });
            }
        }
        Self { variables, constants, len }
    }

    /// Where a constant's values start, or the positions of a `Take`.
    pub fn constant(&self, op: &Op) -> usize {
        self.constants[&constant_bits(op).expect("an operation with constants")]
    }

    pub fn record(&self, optimizer: Optimizer) -> usize {
        self.variables.len + RECORD_LEN * optimizer.0
    }

    /// Each constant, with where it starts.
    pub fn constants(&self) -> impl Iterator<Item = (usize, &[u32])> {
        self.constants.iter().map(|(bits, &start)| (start, &bits[..]))
    }
}

fn constant_bits(op: &Op) -> Option<Vec<u32>> {
    match op {
        Op::Constant(bits) => Some(bits.clone()),
        Op::Take(positions) => Some(positions.iter().map(|&at| (at as f32).to_bits()).collect()),
        _ => None,
    }
}

/// A row of bytes is padded to whole words, which is what a device copies.
pub fn words_in_a_row(column: Column) -> usize {
    match column.element {
        Element::U8 => column.shape.size().div_ceil(4),
        Element::F32 => column.shape.size(),
    }
}
