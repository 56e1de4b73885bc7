//! Where the engine finds things in a compiled environment's state.

use serde::Deserialize;

use crate::{Leaf, Spaces};

const MAX_STATE: usize = 64 << 20;

/// Offsets and sizes are in bytes.
#[derive(Clone, Debug, Deserialize)]
pub struct Layout {
    /// The spaces of observations and actions.
    pub spaces: Spaces,
    /// The size of one copy's state.
    pub state_size: usize,
    /// The offset of each leaf of the observation, held as a [`Batch`](crate::Batch) holds it.
    pub observation: Vec<usize>,
    /// The offset of the action mask, if there is one.
    pub mask: Option<usize>,
    /// The name and the offset of each `f64` that describes an episode.
    pub values: Vec<(String, usize)>,
}

impl Layout {
    /// Says what does not lie within the state.
    pub(super) fn validate(&self) -> Result<(), String> {
        let Self { spaces, state_size, .. } = self;
        if !(1..=MAX_STATE).contains(state_size) {
            return Err(format!(
                "its state has {state_size} bytes, and must have 1 to {MAX_STATE}"
            ));
        }
        spaces.observation.validate("obs")?;
        spaces.action.validate("action")?;
        if self.mask.is_some() && spaces.action.mask_width() == 0 {
            return Err("it has an action mask, but its action has no choices".into());
        }

        let bytes = |leaf: &Leaf| leaf.size() * if leaf.dtype.is_byte() { 1 } else { 4 };
        let leaves = spaces.observation.leaves("obs").into_iter().zip(&self.observation);
        let leaves = leaves.map(|((name, leaf), &offset)| (name, offset, bytes(leaf)));
        let mask = self.mask.map(|offset| ("the mask".into(), offset, spaces.action.mask_width()));
        let values = self.values.iter().map(|(name, offset)| (name.clone(), *offset, 8));

        let mut fields = leaves.chain(mask).chain(values);
        match fields.find(|(_, offset, size)| offset.saturating_add(*size) > *state_size) {
            Some((name, offset, size)) => Err(format!(
                "{name} has {size} bytes from offset {offset}, and the state only {state_size}"
            )),
            None => Ok(()),
        }
    }
}
