//! Acting on one observation, given as plain numbers.

use rollick_env::{Batch, Values};

use super::{Memory, Policy};
use crate::{Error, Result};

impl Policy {
    /// The most likely action for one observation, whose leaves lie one after another.
    pub fn act_on(&mut self, observation: &[f32], memory: &mut Memory) -> Result<&[f32]> {
        let space = &self.spaces().observation;
        let misfit = |given: &str| {
            Error::Input(format!("the policy takes observations of {space}, but was given {given}"))
        };
        if observation.len() != space.size() {
            return Err(misfit(&format!("{} numbers", observation.len())));
        }

        let (mut batch, mut numbers) = (Batch::zeros(space, 1), observation.iter().copied());
        for leaf in batch.leaves_mut() {
            match leaf {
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
        self.act(&batch, memory)
    }
}
