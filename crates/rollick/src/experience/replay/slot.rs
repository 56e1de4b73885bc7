//! The bytes of a slot. They lie together, so sampling one with a small frame is one cache miss.

use std::ops::Range;

use bytemuck::{CheckedBitPattern, NoUninit};
use rollick_env::Batch;

use super::shape::ReplayShape;

/// What a slot starts with.
#[derive(Clone, Copy, CheckedBitPattern, NoUninit)]
#[repr(C)]
pub struct Header {
    /// The transitions before this slot in its episode.
    pub age: u32,
    pub exit: Exit,
    pub reward: f32,
    /// Kept before its exponent is applied, so that the exponent may change.
    pub priority: f32,
}

/// The transition that starts at a slot. It leads to the next slot.
#[derive(Clone, Copy, PartialEq, CheckedBitPattern, NoUninit)]
#[repr(u32)]
pub enum Exit {
    /// There is none: the observation is its episode's last, or its newest.
    None,
    /// The next observation has a value, even if the episode was truncated there.
    Onward,
    Terminal,
}

impl Header {
    pub const BYTES: usize = size_of::<Self>();

    /// For an observation that has not been acted on.
    pub fn waiting(age: u32) -> Self {
        Self { age, exit: Exit::None, reward: 0.0, priority: 0.0 }
    }

    pub fn has_transition(&self) -> bool {
        self.exit != Exit::None
    }

    /// The age of the next slot.
    pub fn next_age(&self) -> u32 {
        if self.has_transition() { self.age.saturating_add(1) } else { 0 }
    }
}

/// Where each field lies in a slot, after the header.
pub struct Fields {
    pub action: Range<usize>,
    /// One frame of each leaf.
    pub leaves: Vec<Range<usize>>,
    pub mask: Range<usize>,
}

impl Fields {
    pub fn new(shape: &ReplayShape) -> Self {
        let mut end = Header::BYTES;
        let mut next = |bytes: usize| {
            end += bytes;
            end - bytes..end
        };

        let action = next(shape.action_width * size_of::<f32>());
        let leaves = shape.observation.leaves("").into_iter().map(|(_, leaf)| {
            next(leaf.size() * if leaf.dtype.is_byte() { 1 } else { size_of::<f32>() })
        });
        Self { action, leaves: leaves.collect(), mask: next(shape.mask_width) }
    }

    pub fn slot_bytes(&self) -> usize {
        self.mask.end
    }

    /// Puts one copy's newest frame and its mask into a slot.
    pub fn write_observation(&self, slot: &mut [u8], stacks: &Batch, copy: usize) {
        for (field, values) in self.leaves.iter().zip(stacks.leaves()) {
            let bytes = values.as_bytes();
            let end = (copy + 1) * (bytes.len() / stacks.copies());
            slot[field.clone()].copy_from_slice(&bytes[end - field.len()..end]);
        }

        let mask = &mut slot[self.mask.clone()];
        match stacks.masks() {
            Some(masks) => mask.copy_from_slice(&masks[copy * mask.len()..][..mask.len()]),
            None => mask.fill(1),
        }
    }
}
