//! Where the variables, constants and columns lie on the device.

use std::collections::HashMap;

use crate::layout::Layout;
use crate::{Blueprint, Column, Element, Op, Optimizer};

/// In floats. A product binds its operands where they start, which devices allow at 256 bytes.
const ALIGNMENT: usize = 64;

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
        let mut len = variables.len + records.next_multiple_of(ALIGNMENT).max(ALIGNMENT);

        let mut constants = HashMap::new();
        for node in blueprint.programs.iter().flat_map(|program| &program.graph.nodes) {
            if let Op::Constant(bits) = &node.op {
                constants.entry(bits.clone()).or_insert_with(|| {
                    let end = len + bits.len().next_multiple_of(ALIGNMENT);
                    std::mem::replace(&mut len, end)
                });
            }
        }
        Self { variables, constants, len }
    }

    pub fn constant(&self, bits: &[u32]) -> usize {
        self.constants[bits]
    }

    pub fn record(&self, optimizer: Optimizer) -> usize {
        self.variables.len + RECORD_LEN * optimizer.0
    }

    /// The buffer as it starts.
    pub fn contents(&self) -> Vec<u32> {
        let mut words = vec![0; self.len];
        for (bits, &start) in &self.constants {
            words[start..][..bits.len()].copy_from_slice(bits);
        }
        words
    }
}

/// A row of bytes is padded to whole words, which is what a device copies.
pub fn words_in_a_row(column: Column) -> usize {
    match column.element {
        Element::U8 => column.shape.size().div_ceil(4),
        Element::F32 => column.shape.size(),
    }
}
