//! Runs many copies of an environment's rules, on several threads when that pays.

use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use rand::SeedableRng;
use rollick_pool::Pool;
use rollick_state::{Random, State};

use crate::dynamics::{Arrays, Dynamics};
use crate::{Batch, EnvError, Frame, Outcome, Report, Restored, Spaces, Step, VectorEnv};

/// The least work that repays handing it to another core.
const WORK_OF_A_SHARD: Duration = Duration::from_micros(8);
/// Several shards for each thread even out copies of unequal cost.
const SHARDS_OF_A_THREAD: usize = 4;
const STEPS_BETWEEN_PLANS: u32 = 32;

/// Runs copies of a [`Simulation`](crate::Simulation), each on its own random stream.
pub struct Copies<D: Dynamics> {
    rules: Rules<D>,
    spaces: Spaces,
    states: Vec<D::Word>,
    ages: Vec<u64>,
    streams: Vec<Random>,
    /// How the first copy's last episode ended, for its picture.
    first_copys_ending: Vec<D::Word>,
    pool: Pool,
    /// Empty while the calling thread does all the work.
    shards: Vec<Shard>,
    /// The least that a step has cost since the shards were planned.
    least_work: Duration,
    steps_since_plan: u32,
}

struct Rules<D> {
    dynamics: D,
    time_limit: Option<u64>,
}

/// What one task made of its copies, and how long that took.
struct Shard {
    step: Step,
    result: Result<Duration, Failure>,
}

/// Some neighbouring copies.
struct Part<'a, Word> {
    first: usize,
    states: &'a mut [Word],
    ages: &'a mut [u64],
    streams: &'a mut [Random],
    first_copys_ending: Option<&'a mut Vec<Word>>,
}

#[derive(Clone)]
struct Failure {
    copy: usize,
    /// The step of its episode, or 0 for a reset.
    step: u64,
    message: String,
}

impl<D: Dynamics> Copies<D> {
    /// `copies` copies, whose episodes are truncated after `time_limit` steps.
    pub fn new(dynamics: D, copies: usize, time_limit: Option<u64>) -> Self {
        Self {
            spaces: dynamics.spaces(),
            states: vec![D::Word::zeroed(); copies * dynamics.words()],
            ages: vec![0; copies],
            streams: vec![Random::seed_from_u64(0); copies],
            first_copys_ending: Vec::with_capacity(dynamics.words()),
            rules: Rules { dynamics, time_limit },
            pool: Pool::new(1),
            shards: Vec::new(),
            least_work: Duration::MAX,
            steps_since_plan: 0,
        }
    }

    /// Lets them step on up to `threads` threads, which never changes a result.
    pub fn on_threads(self, threads: usize) -> Self {
        Self { pool: Pool::new(threads), ..self }
    }

    /// Steps every copy, and returns the time that this took on all threads together.
    fn advance(&mut self, actions: &[f32], step: &mut Step) -> Result<Duration, Failure> {
        let Self { rules, states, ages, streams, shards, .. } = self;
        let mut first_copys_ending = Some(&mut self.first_copys_ending);
        let Some(size) = shards.first().map(|shard| shard.step.rewards.len()) else {
            let whole = Part { first: 0, states, ages, streams, first_copys_ending };
            return rules.step(whole, actions, step);
        };

        let actions = actions.chunks(actions.len() / ages.len() * size);
        let states = states.chunks_mut(rules.dynamics.words() * size);
        let parts = states.zip(ages.chunks_mut(size)).zip(streams.chunks_mut(size)).enumerate();
        let parts = parts.map(|(index, ((states, ages), streams))| {
            let first_copys_ending = first_copys_ending.take();
            Part { first: index * size, states, ages, streams, first_copys_ending }
        });
        self.pool.for_each(parts.zip(actions).zip(&mut *shards), |((part, actions), shard)| {
            shard.result = rules.step(part, actions, &mut shard.step);
        });

        step.reports.clear();
        let results = shards.iter_mut().enumerate().map(|(index, shard)| {
            step.put(index * size, &mut shard.step);
            shard.result.clone()
        });
        results.sum()
    }

    /// Now and then, divides the copies by what they have cost lately.
    fn plan(&mut self, work: Duration) {
        self.least_work = self.least_work.min(work);
        self.steps_since_plan = (self.steps_since_plan + 1) % STEPS_BETWEEN_PLANS;
        if self.steps_since_plan > 0 || self.pool.threads() == 1 {
            return;
        }
        let work = std::mem::replace(&mut self.least_work, Duration::MAX);

        let (copies, threads) = (self.copies(), self.pool.threads());
        let wanted = match work.div_duration_f64(WORK_OF_A_SHARD) as usize {
            few if few < threads => few.max(1),
            many => (many / threads).min(SHARDS_OF_A_THREAD) * threads,
        };
        let size = copies.div_ceil(wanted);
        if size == copies {
            self.shards.clear();
        } else if self.shards.first().is_none_or(|shard| shard.step.rewards.len() != size) {
            let shard = |first: usize| Shard {
                step: Step::zeros(&self.spaces, size.min(copies - first)),
                result: Ok(Duration::ZERO),
            };
            self.shards = (0..copies).step_by(size).map(shard).collect();
        }
    }
}

impl<D: Dynamics> Rules<D> {
    fn step(
        &self,
        Part { first, states, ages, streams, mut first_copys_ending }: Part<'_, D::Word>,
        actions: &[f32],
        step: &mut Step,
    ) -> Result<Duration, Failure> {
        let (dynamics, started) = (&self.dynamics, Instant::now());
        let Step { rewards, outcomes, reports, observations, final_observations } = step;
        let failure = |copy, step, message| Failure { copy: first + copy, step, message };
        dynamics
            .step(Arrays { states, actions, streams, rewards, outcomes })
            .map_err(|(copy, message)| failure(copy, ages[copy] + 1, message))?;

        reports.clear();
        for (copy, state) in states.chunks_exact_mut(dynamics.words()).enumerate() {
            ages[copy] += 1;
            let is_due = self.time_limit.is_some_and(|limit| ages[copy] >= limit);
            if is_due && outcomes[copy] == Outcome::Continued {
                outcomes[copy] = Outcome::Truncated;
            }

            if outcomes[copy].is_ending() {
                self.observe(state, final_observations, copy);
                dynamics.report(state, &mut |key, value| {
                    reports.push(Report { copy, key: key.to_owned(), value });
                });
                if let Some(ending) = first_copys_ending.take_if(|_| copy == 0) {
                    state.clone_into(ending);
                }
                ages[copy] = 0;
                let started = dynamics.start(state, &mut streams[copy]);
                started.map_err(|message| failure(copy, 0, message))?;
            }
            self.observe(state, observations, copy);
        }
        Ok(started.elapsed())
    }

    fn observe(&self, state: &[D::Word], batch: &mut Batch, copy: usize) {
        batch.allow_everything(copy);
        self.dynamics.observe(state, batch.observation(copy));
    }

    fn error(&self, Failure { copy, step, message }: Failure) -> EnvError {
        let moment = match step {
            0 => "on reset".to_owned(),
            _ => format!("at step {step} of an episode"),
        };
        self.dynamics.error(&message, &format!("in environment copy {copy}, {moment}"))
    }
}

impl<D: Dynamics> VectorEnv for Copies<D> {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn copies(&self) -> usize {
        self.ages.len()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        let rules = &self.rules;
        self.first_copys_ending.clear();
        self.ages.fill(0);

        let states = self.states.chunks_exact_mut(rules.dynamics.words());
        for (copy, (state, &seed)) in states.zip(seeds).enumerate() {
            self.streams[copy] = Random::seed_from_u64(seed);
            let started = rules.dynamics.start(state, &mut self.streams[copy]);
            started.map_err(|message| rules.error(Failure { copy, step: 0, message }))?;
            rules.observe(state, observations, copy);
        }
        Ok(())
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        let work = self.advance(actions, step).map_err(|failure| self.rules.error(failure))?;
        self.plan(work);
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
        if state.fill::<u8>("states", bytemuck::cast_slice_mut(&mut self.states)).is_err() {
            return Ok(Restored::No("the environment's state is not of the saved size".into()));
        }
        state.fill_counts("ages", &mut self.ages)?;
        state.fill_streams("streams", &mut self.streams)?;
        Ok(Restored::Exactly)
    }

    fn render(&mut self) -> Result<Option<Frame>, EnvError> {
        let (dynamics, ending) = (&self.rules.dynamics, &self.first_copys_ending);
        let has_ended = self.ages[0] == 0 && !ending.is_empty();
        dynamics.draw(if has_ended { ending } else { &self.states[..dynamics.words()] })
    }
}
