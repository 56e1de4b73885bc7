//! The latest transitions, which all bonuses share.

use rollick_env::{Batch, Outcome, Space, Spaces, Step};
use rollick_state::{State, StateError};

use super::Transition;

/// A ring of whole steps of all copies. It grows as it fills.
pub struct History {
    /// Rows so far, whether or not they are still held.
    pub total: u64,
    copies: usize,
    capacity: usize,
    /// The rows that are held, and the row that is written next.
    len: usize,
    cursor: usize,
    spaces: Spaces,
    action_width: usize,
    /// Before each action, and after it.
    observations: [Batch; 2],
    actions: Vec<f32>,
    rewards: Vec<f32>,
    outcomes: Vec<Outcome>,
}

const OUTCOMES: [Outcome; 4] =
    [Outcome::Continued, Outcome::Terminated, Outcome::Truncated, Outcome::Idle];

impl History {
    /// `spaces` has its frames stacked.
    pub fn new(spaces: &Spaces, copies: usize, rows: usize) -> Self {
        Self {
            total: 0,
            copies,
            // One step more, so that a step that fails halfway spoils nothing that is held.
            capacity: rows.next_multiple_of(copies) + copies,
            len: 0,
            cursor: 0,
            spaces: spaces.clone(),
            action_width: spaces.action.size(),
            observations: Default::default(),
            actions: Vec::new(),
            rewards: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    pub fn planned_bytes(&self) -> u128 {
        let row = 2 * observation_bytes(&self.spaces.observation) + 4 * (self.action_width + 1);
        self.capacity as u128 * (row + size_of::<Transition<'_>>()) as u128
    }

    /// Notes what the copies see and do, just before they step.
    pub fn open(&mut self, observations: &Batch, actions: &[f32]) {
        self.grow_to(self.cursor + self.copies);
        for copy in 0..self.copies {
            self.observations[0].observation(self.cursor + copy).copy_from(observations.view(copy));
        }
        self.actions[self.cursor * self.action_width..][..actions.len()].copy_from_slice(actions);
    }

    /// Notes what came of it.
    pub fn close(&mut self, step: &Step) {
        for (copy, &outcome) in step.outcomes.iter().enumerate() {
            let next =
                if outcome.is_ending() { &step.final_observations } else { &step.observations };
            self.observations[1].observation(self.cursor + copy).copy_from(next.view(copy));
            self.outcomes[self.cursor + copy] = outcome;
            self.rewards[self.cursor + copy] = step.rewards[copy] as f32;
        }
        self.total += self.copies as u64;
        self.len = (self.len + self.copies).min(self.capacity - self.copies);
        self.cursor = (self.cursor + self.copies) % self.capacity;
    }

    /// Ends the episodes in progress where they are.
    pub fn cut_episodes(&mut self) {
        for row in self.latest_rows(self.copies) {
            if self.outcomes[row] == Outcome::Continued {
                self.outcomes[row] = Outcome::Truncated;
            }
        }
    }

    /// Up to `rows` rows as `[step][copy]`, with the ones where a copy was idle.
    pub fn latest(&self, rows: usize) -> impl Iterator<Item = Transition<'_>> {
        self.latest_rows(rows).map(|row| Transition {
            copy: row % self.copies,
            observation: self.observations[0].view(row),
            action: &self.actions[row * self.action_width..][..self.action_width],
            reward: self.rewards[row],
            next: self.observations[1].view(row),
            outcome: self.outcomes[row],
        })
    }

    /// The transitions among the latest `rows` rows.
    pub fn transitions(&self, rows: usize) -> Vec<Transition<'_>> {
        self.latest(rows).filter(|row| row.outcome != Outcome::Idle).collect()
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        let code = |outcome| OUTCOMES.iter().position(|each| each == outcome).unwrap_or(0) as u8;
        state.put_one("total", self.total);
        state.put("layout", [self.copies, self.capacity].map(|n| n as u64).to_vec());
        state.put("extent", [self.len, self.cursor].map(|n| n as u64).to_vec());
        state.put("actions", &self.actions);
        state.put("rewards", &self.rewards);
        state.put("outcomes", self.outcomes.iter().map(code).collect::<Vec<_>>());
        state.put_child("before", self.observations[0].save());
        state.put_child("after", self.observations[1].save());
        state
    }

    /// A ring of another layout, as after a change to `n_envs`, is let go.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.total = state.count("total")?;
        if state.get::<u64>("layout")? != [self.copies as u64, self.capacity as u64] {
            return Ok(());
        }

        let (codes, mut extent) = (state.bytes("outcomes")?, [0u64; 2]);
        state.fill("extent", &mut extent)?;
        let [len, cursor] = extent.map(|n| n as usize);
        let is_whole = [len, cursor, codes.len()].iter().all(|n| n.is_multiple_of(self.copies));
        let is_held = codes.len() == self.capacity || (len <= cursor && cursor <= codes.len());
        if !(is_whole && is_held && len.max(cursor) < self.capacity && codes.len() <= self.capacity)
        {
            return Err(state.error("extent", "is out of range"));
        }

        self.grow_to(codes.len());
        (self.len, self.cursor) = (len, cursor);
        self.outcomes = codes.iter().map(|&code| OUTCOMES[usize::from(code) % 4]).collect();
        state.fill("actions", &mut self.actions)?;
        // A checkpoint without them has no bonus that reads them.
        if state.len_of::<f32>("rewards").is_ok() {
            state.fill("rewards", &mut self.rewards)?;
        }
        self.observations[0].restore(&state.child("before"))?;
        self.observations[1].restore(&state.child("after"))
    }

    fn latest_rows(&self, rows: usize) -> impl Iterator<Item = usize> + use<> {
        let (end, capacity) = (self.cursor + self.capacity, self.capacity);
        (end - rows.min(self.len)..end).map(move |row| row % capacity)
    }

    fn grow_to(&mut self, rows: usize) {
        if rows > self.outcomes.len() {
            self.observations
                .iter_mut()
                .for_each(|batch| batch.fit(&self.spaces.observation, rows));
            self.actions.resize(rows * self.action_width, 0.0);
            self.rewards.resize(rows, 0.0);
            self.outcomes.resize(rows, Outcome::Idle);
        }
    }
}

pub fn observation_bytes(space: &Space) -> usize {
    let leaves = space.leaves("").into_iter();
    leaves.map(|(_, leaf)| leaf.size() * if leaf.dtype.is_byte() { 1 } else { 4 }).sum()
}
