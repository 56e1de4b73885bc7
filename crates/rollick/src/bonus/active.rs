//! One bonus at work: its updates, and the way from its scores to rewards.

use std::collections::BTreeMap;

use rollick_graph::Executor;
use rollick_state::{Random, State, StateError, stream};

use super::history::History;
use super::scale::Scale;
use super::settings::CommonSettings;
use super::{Bonus, Past, Tools, Transition};
use crate::experience::Moments;
use crate::log::Metrics;
use crate::{Error, Result};

pub struct ActiveBonus {
    /// The key of its table, such as `bonus.icm`.
    pub table: String,
    pub settings: CommonSettings,
    pub bonus: Box<dyn Bonus>,
    pub random: Random,
    /// What the transitions that it saw last have earned.
    pub rewards: Vec<f32>,
    /// Of this iteration's new transitions, the scores and the rewards.
    pub moments: [Moments; 2],
    scale: Scale,
    /// The history's total at the last update.
    updated_at: u64,
    /// What the last update noted.
    notes: BTreeMap<String, f64>,
}

impl ActiveBonus {
    pub fn new(table: String, settings: CommonSettings, bonus: Box<dyn Bonus>, seed: u64) -> Self {
        Self {
            random: stream(seed, &table),
            rewards: Vec::new(),
            moments: [(); 2].map(|()| Moments::new(1)),
            scale: Scale::new(settings.normalize, settings.gamma, settings.every_steps),
            updated_at: 0,
            notes: BTreeMap::new(),
            table,
            settings,
            bonus,
        }
    }

    /// Pays for transitions that have just happened.
    pub fn assess(&mut self, executor: &mut dyn Executor, new: &[Transition<'_>]) -> Result<()> {
        self.score(executor, new)?;
        if self.is_warm() {
            self.scale.observe(new, &self.rewards);
            self.moments[0].add(&self.rewards);
            self.weigh();
        }
        self.moments[1].add(&self.rewards);
        Ok(())
    }

    /// Pays for old transitions, as the bonus sees them now.
    pub fn rescore(&mut self, executor: &mut dyn Executor, old: &[Transition<'_>]) -> Result<()> {
        self.score(executor, old)?;
        self.weigh();
        Ok(())
    }

    /// Learns, if an update is due.
    pub fn update_if_due(&mut self, executor: &mut dyn Executor, history: &History) -> Result<()> {
        let rows = history.total.saturating_sub(self.updated_at) as usize;
        if rows < self.settings.every_steps
            || (self.is_warm() && !self.settings.learns_after_warm_up)
        {
            return Ok(());
        }
        let fresh = history.transitions(rows);
        if fresh.is_empty() {
            return Ok(());
        }

        let kept = history.transitions(rows.max(self.settings.buffer_size));
        let (mut tools, mut notes) = (Tools { executor, random: &mut self.random }, Metrics::at(0));
        self.bonus.learn(&mut tools, Past { fresh: &fresh, kept: &kept }, &mut notes)?;

        self.notes = notes.iter().map(|(key, value)| (key.to_owned(), value)).collect();
        self.updated_at = history.total;
        self.scale.after_update();
        Ok(())
    }

    /// The key under which a number of this bonus is logged.
    pub fn metric(&self, name: &str) -> String {
        format!("{}/{name}", self.table.replace('.', "/"))
    }

    pub fn report(&self, metrics: &mut Metrics) {
        for (name, moments) in ["score", "reward"].iter().zip(&self.moments) {
            metrics.set(&self.metric(name), moments.mean().unwrap_or(f64::NAN));
        }
        self.notes.iter().for_each(|(name, &value)| metrics.set(&self.metric(name), value));
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_stream("stream", &self.random);
        // Checkpoints have the count under this name.
        state.put_one("taught_through", self.updated_at);
        state.put_child("scale", self.scale.save());
        state.put_child("own", self.bonus.save());
        self.notes.iter().for_each(|(name, &value)| state.put_one(&format!("notes.{name}"), value));
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        let notes = state.child("notes");
        for name in notes.names() {
            self.notes.insert(name.to_owned(), notes.get_one(name)?);
        }
        self.updated_at = state.count("taught_through")?;
        self.scale.restore(&state.child("scale"))?;
        self.bonus.restore(&state.child("own"))
    }

    fn is_warm(&self) -> bool {
        self.updated_at >= self.settings.warm_up
    }

    /// Leaves the scores in `rewards`. During the warm-up they are 0.
    fn score(&mut self, executor: &mut dyn Executor, transitions: &[Transition<'_>]) -> Result<()> {
        self.rewards.clear();
        self.rewards.resize(transitions.len(), 0.0);
        if self.is_warm() && !transitions.is_empty() {
            let mut tools = Tools { executor, random: &mut self.random };
            self.bonus.score(&mut tools, transitions, &mut self.rewards);
        }
        match self.rewards.iter().all(|score| score.is_finite()) {
            true => Ok(()),
            false => Err(diverged(&self.table, "a score")),
        }
    }

    fn weigh(&mut self) {
        let CommonSettings { weight, clip, .. } = self.settings;
        let (centre, factor) = (self.scale.centre(), self.scale.factor());
        for earned in &mut self.rewards {
            *earned = (weight * (factor * (f64::from(*earned) - centre)).clamp(-clip, clip)) as f32;
        }
    }
}

pub fn diverged(table: &str, what: &str) -> Error {
    Error::Training(format!("{table} diverged: {what} is not finite; lower {table}.learning_rate"))
}
