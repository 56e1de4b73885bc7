//! Copies of several environments as one vector.

use rollick_state::State;

use crate::{Batch, EnvError, Restored, Spaces, Step, VectorEnv};

/// The copies of each part in turn. All parts have spaces that suit the first one's.
pub struct Joined(Vec<(Box<dyn VectorEnv>, Step)>);

impl Joined {
    /// Takes at least one part.
    pub fn new(parts: Vec<Box<dyn VectorEnv>>) -> Self {
        let with_room = |env: Box<dyn VectorEnv>| {
            let step = Step::new(&*env);
            (env, step)
        };
        Self(parts.into_iter().map(with_room).collect())
    }
}

impl VectorEnv for Joined {
    fn spaces(&self) -> &Spaces {
        self.0[0].0.spaces()
    }

    fn copies(&self) -> usize {
        self.0.iter().map(|(env, _)| env.copies()).sum()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        let mut first = 0;
        for (env, own) in &mut self.0 {
            env.reset(&seeds[first..][..env.copies()], &mut own.observations)?;
            observations.put_all(first, &own.observations);
            first += env.copies();
        }
        Ok(())
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        let (width, mut first) = (actions.len() / self.copies(), 0);
        step.reports.clear();
        for (env, own) in &mut self.0 {
            let copies = first..first + env.copies();
            env.step(&actions[width * copies.start..width * copies.end], own)?;
            step.put(first, own);
            first = copies.end;
        }
        Ok(())
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        let mut state = State::default();
        for (index, (env, _)) in self.0.iter().enumerate() {
            state.put_child(&index.to_string(), env.save()?);
        }
        Ok(state)
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        let mut restored = Restored::Exactly;
        for (index, (env, _)) in self.0.iter_mut().enumerate() {
            restored = restored.and(env.restore(&state.child(&index.to_string()))?);
        }
        Ok(restored)
    }

    fn statistics(&self) -> Result<State<'static>, EnvError> {
        let mut statistics = State::default();
        for (index, (env, _)) in self.0.iter().enumerate() {
            statistics.put_child(&index.to_string(), env.statistics()?);
        }
        Ok(statistics)
    }

    fn adopt_statistics(&mut self, statistics: &State<'_>) -> Result<(), EnvError> {
        let mut parts = self.0.iter_mut().enumerate();
        parts.try_for_each(|(index, (env, _))| {
            env.adopt_statistics(&statistics.child(&index.to_string()))
        })
    }
}
