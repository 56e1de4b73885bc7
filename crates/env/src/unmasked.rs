//! Hides an environment's action masks.

use rollick_state::State;

use crate::{Batch, EnvError, Frame, Restored, Spaces, Step, VectorEnv};

/// The same environment, with every action allowed.
pub struct Unmasked(pub Box<dyn VectorEnv>);

impl VectorEnv for Unmasked {
    fn spaces(&self) -> &Spaces {
        self.0.spaces()
    }

    fn copies(&self) -> usize {
        self.0.copies()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        self.0.reset(seeds, observations)?;
        observations.clear_masks();
        Ok(())
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        self.0.step(actions, step)?;
        step.observations.clear_masks();
        step.final_observations.clear_masks();
        Ok(())
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        self.0.save()
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        self.0.restore(state)
    }

    fn render(&mut self) -> Result<Option<Frame>, EnvError> {
        self.0.render()
    }
}
