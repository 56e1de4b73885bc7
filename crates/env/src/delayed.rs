//! Makes a dense reward sparse (Park et al. 2019).

use rollick_state::State;

use crate::{Batch, EnvError, Outcome, Restored, Spaces, Step, VectorEnv};

/// Holds rewards back, and gives their sum at fixed intervals and when an episode ends.
/// An episode's return stays as it was.
pub struct DelayedReward {
    env: Box<dyn VectorEnv>,
    interval: u64,
    owed: Vec<f64>,
    /// Each copy's steps since it last got a reward.
    waits: Vec<u64>,
}

impl DelayedReward {
    /// Gives the sum every `interval` steps of an episode.
    pub fn new(env: Box<dyn VectorEnv>, interval: u64) -> Self {
        Self { interval, owed: vec![0.0; env.copies()], waits: vec![0; env.copies()], env }
    }
}

impl VectorEnv for DelayedReward {
    fn spaces(&self) -> &Spaces {
        self.env.spaces()
    }

    fn copies(&self) -> usize {
        self.env.copies()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        self.owed.fill(0.0);
        self.waits.fill(0);
        self.env.reset(seeds, observations)
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        self.env.step(actions, step)?;
        for (copy, (reward, &outcome)) in step.rewards.iter_mut().zip(&step.outcomes).enumerate() {
            // A reward that is not finite is passed on at once, so that its error has its step.
            if outcome == Outcome::Idle || !reward.is_finite() {
                continue;
            }
            let (owed, wait) = (&mut self.owed[copy], &mut self.waits[copy]);
            (*owed, *wait) = (*owed + std::mem::take(reward), *wait + 1);
            if outcome.is_ending() || *wait >= self.interval {
                (*reward, *wait) = (std::mem::take(owed), 0);
            }
        }
        Ok(())
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        let mut state = State::default();
        state.put("owed", &self.owed);
        state.put("waits", &self.waits);
        state.put_child("inner", self.env.save()?);
        Ok(state)
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        state.fill("owed", &mut self.owed)?;
        state.fill_counts("waits", &mut self.waits)?;
        self.env.restore(&state.child("inner"))
    }

    fn statistics(&self) -> Result<State<'static>, EnvError> {
        self.env.statistics()
    }

    fn adopt_statistics(&mut self, statistics: &State<'_>) -> Result<(), EnvError> {
        self.env.adopt_statistics(statistics)
    }
}
