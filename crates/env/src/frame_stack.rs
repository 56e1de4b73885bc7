//! Shows the agent its last few observations at once.

use rollick_state::State;

use crate::{
    Batch, EnvError, GoalOutcomes, Kind, Leaf, Outcome, Restored, Space, Spaces, Step, Values,
    VectorEnv,
};

/// Gives each leaf a first axis of frames, oldest first. An episode starts with its first
/// observation in every frame.
pub struct FrameStack {
    env: Box<dyn VectorEnv>,
    spaces: Spaces,
    inner: Step,
    frames: Batch,
}

impl FrameStack {
    /// Stacks `depth` frames of `env`.
    pub fn new(env: Box<dyn VectorEnv>, depth: usize) -> Self {
        let spaces =
            Spaces { observation: env.spaces().observation.stacked(depth), ..env.spaces().clone() };
        Self {
            inner: Step::new(&*env),
            frames: Batch::zeros(&spaces.observation, env.copies()),
            spaces,
            env,
        }
    }
}

impl Space {
    /// The space of `depth` frames. One frame is the space itself.
    #[doc(hidden)]
    pub fn stacked(&self, depth: usize) -> Self {
        match self {
            _ if depth == 1 => self.clone(),
            Self::Dict(parts) => Self::Dict(
                parts.iter().map(|(key, part)| (key.clone(), part.stacked(depth))).collect(),
            ),
            Self::Tuple(parts) => {
                Self::Tuple(parts.iter().map(|part| part.stacked(depth)).collect())
            }
            Self::Leaf(Leaf { dtype, shape, kind }) => {
                let repeated =
                    |bounds: &Vec<f64>| bounds.repeat(if bounds.len() == 1 { 1 } else { depth });
                let kind = match kind {
                    Kind::Box { low, high } => {
                        Kind::Box { low: repeated(low), high: repeated(high) }
                    }
                    Kind::Choice { counts, starts } => {
                        Kind::Choice { counts: counts.repeat(depth), starts: starts.repeat(depth) }
                    }
                    Kind::Binary => Kind::Binary,
                };
                Self::Leaf(Leaf { dtype: *dtype, shape: [&[depth], &shape[..]].concat(), kind })
            }
        }
    }
}

impl Batch {
    /// Takes the newest frame of each stack of these observations, and its mask.
    #[doc(hidden)]
    pub fn take_newest_frames(&mut self, stacks: &Self) {
        for stack in stacks.views() {
            self.put_mask(stack.copy, stack);
            for (leaf, newest) in self.observation(stack.copy).leaves().enumerate() {
                let frames = stack.bytes(leaf);
                newest.copy_from_slice(&frames[frames.len() - newest.len()..]);
            }
        }
    }
}

impl VectorEnv for FrameStack {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn copies(&self) -> usize {
        self.env.copies()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        self.env.reset(seeds, &mut self.inner.observations)?;
        for copy in 0..self.copies() {
            enter(&mut self.frames, &self.inner.observations, copy, Entry::Everywhere);
            observations.copy_from(&self.frames, copy);
        }
        Ok(())
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        self.env.step(actions, &mut self.inner)?;
        step.rewards.clone_from(&self.inner.rewards);
        step.outcomes.clone_from(&self.inner.outcomes);
        step.reports.clone_from(&self.inner.reports);

        for (copy, &outcome) in self.inner.outcomes.iter().enumerate() {
            if outcome.is_ending() {
                enter(&mut self.frames, &self.inner.final_observations, copy, Entry::AtTheEnd);
                step.final_observations.copy_from(&self.frames, copy);
            }
            let entry =
                if outcome == Outcome::Continued { Entry::AtTheEnd } else { Entry::Everywhere };
            enter(&mut self.frames, &self.inner.observations, copy, entry);
            step.observations.copy_from(&self.frames, copy);
        }
        Ok(())
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        let mut state = State::default();
        state.put_child("frames", self.frames.save());
        state.put_child("inner", self.env.save()?);
        Ok(state)
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        self.frames.restore(&state.child("frames"))?;
        self.env.restore(&state.child("inner"))
    }

    fn statistics(&self) -> Result<State<'static>, EnvError> {
        self.env.statistics()
    }

    fn adopt_statistics(&mut self, statistics: &State<'_>) -> Result<(), EnvError> {
        self.env.adopt_statistics(statistics)
    }

    fn goal_outcomes(
        &mut self,
        achieved: &Values,
        desired: &Values,
    ) -> Result<Option<GoalOutcomes>, EnvError> {
        self.env.goal_outcomes(achieved, desired)
    }
}

#[derive(Clone, Copy)]
enum Entry {
    AtTheEnd,
    Everywhere,
}

/// Puts one copy's newest observation into its stack. Only the newest mask is kept.
fn enter(stacks: &mut Batch, newest: &Batch, copy: usize, entry: Entry) {
    let newest = newest.view(copy);
    stacks.put_mask(copy, newest);
    for (leaf, stack) in stacks.observation(copy).leaves().enumerate() {
        let frame = newest.bytes(leaf);
        let kept = match entry {
            Entry::AtTheEnd => stack.len() - frame.len(),
            Entry::Everywhere => 0,
        };
        stack.copy_within(stack.len() - kept.., 0);
        stack[kept..].chunks_mut(frame.len()).for_each(|slot| slot.copy_from_slice(frame));
    }
}
