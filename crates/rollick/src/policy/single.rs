//! Acting on one observation, given as plain numbers.

use rollick_env::{Batch, Spaces, Values};

use super::memory::Memory;
use super::trained::Policy;
use crate::{Error, Result};

impl Policy {
    /// The most likely action for one observation, whose leaves lie one after another.
    /// As in Gymnasium, a `Dict`'s leaves come in its own order, here and in the action.
    pub fn act_on(&mut self, observation: &[f32], memory: &mut Memory) -> Result<&[f32]> {
        let Spaces { observation: space, action } = &self.design.network.preprocessor().as_listed;
        let misfit = |given: &str| {
            Error::Input(format!("the policy takes observations of {space}, but was given {given}"))
        };
        if observation.len() != space.size() {
            return Err(misfit(&format!("{} numbers", observation.len())));
        }

        let (mut batch, mut numbers) = (Batch::zeros(space, 1), observation.iter().copied());
        for (leaf, _) in space.flat_leaves() {
            match &mut batch.leaves_mut()[leaf] {
                Values::Floats(floats) => *floats = numbers.by_ref().take(floats.len()).collect(),
                Values::Bytes(bytes) => {
                    for (byte, number) in bytes.iter_mut().zip(&mut numbers) {
                        *byte = number as u8;
                        if f32::from(*byte) != number {
                            return Err(misfit(&format!("{number} for a byte")));
                        }
                    }
                }
            }
        }

        let positions = action.flat_positions(|_, leaf| leaf.size());
        let by_sorted_keys = self.act(&batch, memory)?;
        self.answers = positions.iter().map(|&position| by_sorted_keys[position]).collect();
        Ok(&self.answers)
    }
}
