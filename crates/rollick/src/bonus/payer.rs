//! One bonus at work: its lessons, and the way from its scores to rewards.

use std::collections::BTreeMap;

use rollick_graph::Executor;
use rollick_state::{Random, State, StateError, stream};

use super::history::History;
use super::scale::Scale;
use super::settings::Terms;
use super::{Bonus, Past, Tools, Transition};
use crate::experience::Moments;
use crate::{Error, Metrics, Result};

pub struct Payer {
    /// The key of its table, such as `bonus.icm`.
    pub table: String,
    pub terms: Terms,
    pub bonus: Box<dyn Bonus>,
    pub random: Random,
    /// What the transitions that it saw last have earned.
    pub payments: Vec<f32>,
    /// Of this iteration's new transitions, the scores and the payments.
    pub tallies: [Moments; 2],
    scale: Scale,
    /// The history's total at the last lesson.
    taught_through: u64,
    /// What the last lesson noted.
    notes: BTreeMap<String, f64>,
}

impl Payer {
    pub fn new(table: String, terms: Terms, bonus: Box<dyn Bonus>, seed: u64) -> Self {
        Self {
            random: stream(seed, &table),
            payments: Vec::new(),
            tallies: [(); 2].map(|()| Moments::new(1)),
            scale: Scale::new(terms.normalize, terms.gamma),
            taught_through: 0,
            notes: BTreeMap::new(),
            table,
            terms,
            bonus,
        }
    }

    /// Pays for transitions that have just happened.
    pub fn assess(&mut self, executor: &mut dyn Executor, new: &[Transition<'_>]) -> Result<()> {
        self.score(executor, new)?;
        if self.is_warm() {
            self.scale.observe(new, &self.payments);
            self.tallies[0].add(&self.payments);
            self.weigh();
        }
        self.tallies[1].add(&self.payments);
        Ok(())
    }

    /// Pays for old transitions, as the bonus sees them now.
    pub fn reassess(&mut self, executor: &mut dyn Executor, old: &[Transition<'_>]) -> Result<()> {
        self.score(executor, old)?;
        self.weigh();
        Ok(())
    }

    /// Holds a lesson, if one is due.
    pub fn teach(&mut self, executor: &mut dyn Executor, history: &History) -> Result<()> {
        let rows = history.total.saturating_sub(self.taught_through) as usize;
        if rows < self.terms.every_steps || (self.is_warm() && !self.terms.learns_after_warm_up) {
            return Ok(());
        }
        let fresh = history.transitions(rows);
        if fresh.is_empty() {
            return Ok(());
        }

        let kept = history.transitions(rows.max(self.terms.buffer_size));
        let (mut tools, mut notes) = (Tools { executor, random: &mut self.random }, Metrics::at(0));
        self.bonus.learn(&mut tools, Past { fresh: &fresh, kept: &kept }, &mut notes)?;

        self.notes = notes.iter().map(|(key, value)| (key.to_owned(), value)).collect();
        self.taught_through = history.total;
        self.scale.follow_lesson();
        Ok(())
    }

    /// The key under which a number of this bonus is logged.
    pub fn metric(&self, name: &str) -> String {
        format!("{}/{name}", self.table.replace('.', "/"))
    }

    pub fn report(&self, metrics: &mut Metrics) {
        for (name, tally) in ["score", "reward"].iter().zip(&self.tallies) {
            metrics.set(&self.metric(name), tally.mean().unwrap_or(f64::NAN));
        }
        self.notes.iter().for_each(|(name, &value)| metrics.set(&self.metric(name), value));
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_stream("stream", &self.random);
        state.put_one("taught_through", self.taught_through);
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
        self.taught_through = state.count("taught_through")?;
        self.scale.restore(&state.child("scale"))?;
        self.bonus.restore(&state.child("own"))
    }

    fn is_warm(&self) -> bool {
        self.taught_through >= self.terms.warm_up
    }

    /// Leaves the scores in `payments`. During the warm-up they are 0.
    fn score(&mut self, executor: &mut dyn Executor, transitions: &[Transition<'_>]) -> Result<()> {
        self.payments.clear();
        self.payments.resize(transitions.len(), 0.0);
        if self.is_warm() && !transitions.is_empty() {
            let mut tools = Tools { executor, random: &mut self.random };
            self.bonus.score(&mut tools, transitions, &mut self.payments);
        }
        match self.payments.iter().all(|score| score.is_finite()) {
            true => Ok(()),
            false => Err(diverged(&self.table, "a score")),
        }
    }

    fn weigh(&mut self) {
        let (factor, Terms { weight, clip, .. }) = (self.scale.factor(), self.terms);
        for payment in &mut self.payments {
            *payment = (weight * (factor * f64::from(*payment)).clamp(-clip, clip)) as f32;
        }
    }
}

pub fn diverged(table: &str, what: &str) -> Error {
    Error::Training(format!("{table} diverged: {what} is not finite; lower {table}.learning_rate"))
}
