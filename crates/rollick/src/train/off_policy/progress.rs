//! The counters that decide when an off-policy run warms up and learns.

use rollick_env::Outcome;
use rollick_state::{State, StateError};

use crate::algorithm::off_policy::LONGEST_EPISODE;
use crate::settings::Interval;

/// A tick is one step of all copies.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub ticks: u64,
    pub steps: u64,
    pub episodes: u64,
}

#[derive(Default)]
pub struct Progress {
    /// The steps of each copy's open episode.
    pub ages: Vec<u64>,
    pub total: Tally,
    /// The totals when the warm-up ended.
    pub warm_up: Option<Tally>,
    /// Since learning was last due.
    pub waiting: Tally,
    /// The steps before which there is too little in replay to learn from.
    pub refilled_at: u64,
}

impl Progress {
    /// Counts a copy's step, and gives the length of any episode that it completes.
    pub fn count(&mut self, copy: usize, outcome: Outcome) -> Option<usize> {
        if outcome == Outcome::Idle {
            return None;
        }
        let age = &mut self.ages[copy];
        let len = (*age % LONGEST_EPISODE as u64) as usize + 1;
        *age = if outcome.is_ending() { 0 } else { age.saturating_add(1) };
        let is_episode = age.is_multiple_of(LONGEST_EPISODE as u64);

        for tally in [&mut self.total, &mut self.waiting] {
            tally.steps = tally.steps.saturating_add(1);
            tally.episodes = tally.episodes.saturating_add(is_episode.into());
        }
        is_episode.then_some(len)
    }

    pub fn tick(&mut self) {
        self.total.ticks = self.total.ticks.saturating_add(1);
        self.waiting.ticks = self.waiting.ticks.saturating_add(1);
    }

    /// Ends the warm-up, if it has lasted long enough.
    pub fn end_warm_up(&mut self, length: Interval) {
        if length.has_passed(self.total.steps, self.total.episodes) {
            self.warm_up.get_or_insert(self.total);
        }
    }

    /// Whether an open episode has lasted so long that it may never end.
    pub fn seems_endless(&self) -> bool {
        self.ages.iter().any(|&age| age >= LONGEST_EPISODE as u64)
    }

    /// What has happened since the warm-up.
    pub fn since_warm_up(&self) -> Tally {
        let (now, then) = (self.total, self.warm_up.unwrap_or(self.total));
        Tally {
            ticks: now.ticks.saturating_sub(then.ticks),
            steps: now.steps.saturating_sub(then.steps),
            episodes: now.episodes.saturating_sub(then.episodes),
        }
    }

    /// If learning is due, the transitions since it last was.
    pub fn end_rollout(&mut self, frequency: Interval) -> Option<u64> {
        let is_due = frequency.has_passed(self.waiting.ticks, self.waiting.episodes);
        is_due.then(|| std::mem::take(&mut self.waiting).steps)
    }

    pub fn may_learn(&self) -> bool {
        self.warm_up.is_some() && self.total.steps >= self.refilled_at
    }

    /// Counts on from this many steps, and from the start of a rollout.
    pub fn count_from(&mut self, steps: u64) {
        if steps < self.total.steps {
            (self.total, self.warm_up) = (Tally::default(), None);
        }
        (self.total.steps, self.waiting, self.refilled_at) = (steps, Tally::default(), 0);
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        let tallies = [self.total, self.waiting].into_iter().chain(self.warm_up);
        let numbers = tallies.flat_map(|Tally { ticks, steps, episodes }| [ticks, steps, episodes]);
        state.put("tallies", numbers.collect::<Vec<_>>());
        state.put("ages", &self.ages);
        state.put_one("refilled_at", self.refilled_at);
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        let numbers = state.counts("tallies")?;
        let mut tallies = numbers.as_chunks().0.iter().map(|&[ticks, steps, episodes]| Tally {
            ticks,
            steps,
            episodes,
        });
        let (Some(total), Some(waiting), 6 | 9) = (tallies.next(), tallies.next(), numbers.len())
        else {
            return Err(state.error("tallies", "has the wrong length"));
        };
        (self.total, self.waiting, self.warm_up) = (total, waiting, tallies.next());
        (self.ages, self.refilled_at) = (state.counts("ages")?, state.get_one("refilled_at")?);
        Ok(())
    }
}
