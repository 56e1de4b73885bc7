//! An environment in which no two observations are alike.

use rollick_env::{Batch, EnvError, Outcome, Restored, Space, Spaces, Step, VectorEnv};
use rollick_state::State;

pub const MASK_WIDTH: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub time_limit: usize,
    /// An action below this terminates the episode.
    pub hazard: f32,
    /// Whether a restart takes a step of its own.
    pub idles: bool,
    /// Whether masks appear after the first few observations.
    pub offers_masks: bool,
}

pub struct Counter {
    rules: Rules,
    spaces: Spaces,
    /// `None` for a copy that is about to idle.
    ages: Vec<Option<usize>>,
    count: u16,
}

/// A leaf of bytes whose odd length misaligns the leaf of floats after it.
pub fn space() -> Space {
    Space::Tuple(vec![Space::booleans(&[3]), Space::floats(&[0.0; 2], &[f32::MAX; 2])])
}

impl Counter {
    pub fn new(rules: Rules, copies: usize) -> Self {
        let spaces = Spaces { observation: space(), action: Space::floats(&[0.0; 2], &[1.0; 2]) };
        Self { rules, spaces, ages: vec![Some(0); copies], count: 0 }
    }

    fn observe(&mut self, copy: usize, batch: &mut Batch) {
        self.count += 1;
        let bits = [0, 1, 2].map(|bit| (self.count >> bit & 1) as u8);

        let mut observation = batch.observation(copy);
        observation.bytes(0).copy_from_slice(&bits);
        observation.floats(1).copy_from_slice(&[self.count.into(), copy as f32]);
        if self.rules.offers_masks && self.count > 6 {
            observation.mask(MASK_WIDTH).copy_from_slice(&bits.map(|bit| 1 - bit));
        }
    }
}

impl VectorEnv for Counter {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn copies(&self) -> usize {
        self.ages.len()
    }

    fn reset(&mut self, _: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        self.ages.fill(Some(0));
        (0..self.copies()).for_each(|copy| self.observe(copy, observations));
        Ok(())
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        for (copy, action) in actions.chunks(2).enumerate() {
            let age = self.ages[copy].map_or(0, |age| age + 1);
            step.outcomes[copy] = match age {
                0 => Outcome::Idle,
                _ if action[0] < self.rules.hazard => Outcome::Terminated,
                _ if age == self.rules.time_limit => Outcome::Truncated,
                _ => Outcome::Continued,
            };

            self.ages[copy] = Some(age);
            if step.outcomes[copy].is_ending() {
                self.observe(copy, &mut step.final_observations);
                self.ages[copy] = (!self.rules.idles).then_some(0);
            }
            self.observe(copy, &mut step.observations);
        }
        Ok(())
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        Err("a counter is never saved".into())
    }

    fn restore(&mut self, _: &State<'_>) -> Result<Restored, EnvError> {
        Err("a counter is never restored".into())
    }
}
