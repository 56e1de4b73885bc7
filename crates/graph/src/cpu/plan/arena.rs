//! Allocates a block's memory, reusing first what was freed last and is still in cache.

use std::collections::HashMap;
use std::ops::Range;

use crate::NodeId;

/// Positions and lengths are in floats for each row.
#[derive(Default)]
pub struct Arena {
    pub width: usize,
    taken: HashMap<NodeId, Range<usize>>,
    free: Vec<Range<usize>>,
}

impl Arena {
    pub fn allocate(&mut self, id: NodeId, len: usize) -> usize {
        let slot = self.free_slot(len);
        self.taken.entry(id).or_insert(slot).start
    }

    /// Memory that is free again by the next allocation.
    pub fn temporary(&mut self, len: usize) -> usize {
        let slot = self.free_slot(len);
        self.free.push(slot.clone());
        slot.start
    }

    pub fn release(&mut self, ids: &[NodeId]) {
        self.free.extend(ids.iter().filter_map(|id| self.taken.remove(id)));
    }

    pub fn slot_of(&self, id: NodeId) -> Range<usize> {
        self.taken[&id].clone()
    }

    fn free_slot(&mut self, len: usize) -> Range<usize> {
        match self.free.iter().rposition(|slot| slot.len() == len) {
            Some(index) => self.free.remove(index),
            None => {
                self.width += len;
                self.width - len..self.width
            }
        }
    }
}
