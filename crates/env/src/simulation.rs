//! Environments written in Rust: the rules for one copy, and the runner for many.

use bytemuck::{Pod, Zeroable};
use rand::SeedableRng;
use rollick_state::{Random, State};

use crate::{
    Batch, Canvas, EnvError, Frame, Observation, Outcome, Report, Restored, Spaces, Step, VectorEnv,
};

/// The rules of an environment. `self` holds its settings, and all that changes is in `State`.
pub trait Simulation: Send {
    /// One copy's situation. Being plain data, it is saved and restored with no further code.
    /// Numbers and arrays of them will do, and so will a struct that derives `bytemuck::Pod`.
    type State: Pod + Send;

    /// The spaces of observations and actions.
    fn spaces(&self) -> Spaces;

    /// The start of an episode.
    fn start(&self, random: &mut Random) -> Self::State;

    /// Applies an action, given in the environment's own units.
    fn step(&self, state: &mut Self::State, action: &[f32], random: &mut Random) -> Transition;

    /// Writes what the agent sees, and through [`Observation::mask`] any actions that it may not take.
    fn observe(&self, state: &Self::State, observation: Observation<'_>);

    /// Gives any named numbers that describe a finished episode, such as [`Report::SUCCESS`].
    /// Their means are logged.
    fn report(&self, _state: &Self::State, _report: &mut dyn FnMut(&str, f64)) {}

    /// A picture for people to watch, if the simulation has one.
    fn draw(&self, _state: &Self::State) -> Option<Canvas> {
        None
    }
}

/// The result of one action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// What the action earned.
    pub reward: f64,
    /// Whether the episode is over by its own rules, as opposed to a time limit.
    pub terminated: bool,
}

/// Runs copies of a [`Simulation`], each on its own random stream.
pub struct Copies<S: Simulation> {
    simulation: S,
    spaces: Spaces,
    time_limit: Option<u64>,
    states: Vec<S::State>,
    ages: Vec<u64>,
    streams: Vec<Random>,
    /// How the first copy's last episode ended, for its picture.
    first_copys_ending: Option<S::State>,
}

impl<S: Simulation> Copies<S> {
    /// `copies` copies, whose episodes are truncated after `time_limit` steps.
    pub fn new(simulation: S, copies: usize, time_limit: Option<u64>) -> Self {
        Self {
            spaces: simulation.spaces(),
            simulation,
            time_limit,
            states: vec![S::State::zeroed(); copies],
            ages: vec![0; copies],
            streams: vec![Random::seed_from_u64(0); copies],
            first_copys_ending: None,
        }
    }

    fn restart(&mut self, copy: usize) {
        self.states[copy] = self.simulation.start(&mut self.streams[copy]);
        self.ages[copy] = 0;
    }

    fn observe(&self, copy: usize, batch: &mut Batch) {
        batch.allow_everything(copy);
        self.simulation.observe(&self.states[copy], batch.observation(copy));
    }
}

impl<S: Simulation> VectorEnv for Copies<S> {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn copies(&self) -> usize {
        self.states.len()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        self.first_copys_ending = None;
        for (copy, &seed) in seeds.iter().enumerate() {
            self.streams[copy] = Random::seed_from_u64(seed);
            self.restart(copy);
            self.observe(copy, observations);
        }
        Ok(())
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        step.reports.clear();
        for (copy, action) in actions.chunks(actions.len() / self.copies()).enumerate() {
            let transition =
                self.simulation.step(&mut self.states[copy], action, &mut self.streams[copy]);
            self.ages[copy] += 1;

            step.rewards[copy] = transition.reward;
            step.outcomes[copy] = if transition.terminated {
                Outcome::Terminated
            } else if self.time_limit.is_some_and(|limit| self.ages[copy] >= limit) {
                Outcome::Truncated
            } else {
                Outcome::Continued
            };

            if step.outcomes[copy].is_ending() {
                self.observe(copy, &mut step.final_observations);
                self.simulation.report(&self.states[copy], &mut |key, value| {
                    step.reports.push(Report { copy, key: key.to_owned(), value });
                });
                if copy == 0 {
                    self.first_copys_ending = Some(self.states[0]);
                }
                self.restart(copy);
            }
            self.observe(copy, &mut step.observations);
        }
        Ok(())
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        let mut state = State::default();
        state.put::<u8>("states", bytemuck::cast_slice(&self.states));
        state.put("ages", &self.ages);
        state.put_streams("streams", &self.streams);
        Ok(state)
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        state.fill::<u8>("states", bytemuck::cast_slice_mut(&mut self.states))?;
        state.fill_counts("ages", &mut self.ages)?;
        state.fill_streams("streams", &mut self.streams)?;
        Ok(Restored::Exactly)
    }

    fn render(&mut self) -> Result<Option<Frame>, EnvError> {
        let ended = self.first_copys_ending.as_ref().filter(|_| self.ages[0] == 0);
        Ok(self.simulation.draw(ended.unwrap_or(&self.states[0])).map(Frame::from))
    }
}
