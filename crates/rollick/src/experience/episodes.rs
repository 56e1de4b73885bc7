//! The returns and lengths of training episodes.

use std::collections::{BTreeMap, VecDeque};

use rollick_env::{Outcome, Report, Step};
use rollick_state::{State, StateError};
use serde::Serialize;

use crate::log::Metrics;

/// How many episodes the logged means cover.
const WINDOW: usize = 100;

/// A finished episode, as `episodes.jsonl` shows it.
#[derive(Clone, Copy, Serialize)]
pub struct Episode {
    /// The run's steps when it ended.
    pub step: u64,
    pub copy: usize,
    #[serde(rename = "return")]
    pub total_reward: f64,
    pub length: u64,
    pub truncated: bool,
}

pub struct Episodes {
    /// Transitions so far, over all copies.
    pub steps: u64,
    pub count: u64,
    /// Episodes not yet written to the log, if there is one.
    pub unlogged: Option<Vec<Episode>>,
    open_returns: Vec<f64>,
    open_lengths: Vec<u64>,
    returns: Recent,
    lengths: Recent,
    reports: BTreeMap<String, Recent>,
}

impl Episodes {
    pub fn new(copies: usize) -> Self {
        Self {
            steps: 0,
            count: 0,
            unlogged: None,
            open_returns: vec![0.0; copies],
            open_lengths: vec![0; copies],
            returns: Recent::default(),
            lengths: Recent::default(),
            reports: BTreeMap::new(),
        }
    }

    pub fn record(&mut self, step: &Step) {
        let transitions =
            || step.outcomes.iter().enumerate().filter(|(_, outcome)| **outcome != Outcome::Idle);
        self.steps += transitions().count() as u64;
        for (copy, &outcome) in transitions() {
            self.open_returns[copy] += step.rewards[copy];
            self.open_lengths[copy] += 1;
            let said = |key| step.reports.iter().find(|own| own.copy == copy && own.key == key);
            if outcome.is_ending() && said(Report::LOST_LIFE).is_none() {
                self.note_success(said(Report::SUCCESS).map(|report| report.value));
                self.finish(copy, outcome);
            }
        }

        let is_plain = |own: &&Report| own.key != Report::SUCCESS && own.key != Report::LOST_LIFE;
        for Report { key, value, .. } in step.reports.iter().filter(is_plain) {
            self.reports.entry(key.clone()).or_default().push(*value);
        }
    }

    /// Once an environment has spoken of success, an episode of which it says nothing is a failure.
    fn note_success(&mut self, said: Option<f64>) {
        if said.is_some() || self.reports.contains_key(Report::SUCCESS) {
            let failures = || vec![0.0; self.returns.0.len()].into();
            let recent = self.reports.entry(Report::SUCCESS.into()).or_insert_with(failures);
            recent.push(said.unwrap_or(0.0));
        }
    }

    /// Drops the episodes in progress, uncounted.
    pub fn abandon(&mut self) {
        self.open_returns.fill(0.0);
        self.open_lengths.fill(0);
    }

    pub fn mean_return(&self) -> Option<f64> {
        self.returns.mean()
    }

    pub fn report(&self, metrics: &mut Metrics) {
        let mut set =
            |key: &str, recent: &Recent| metrics.set(key, recent.mean().unwrap_or(f64::NAN));
        set("rollout/ep_rew_mean", &self.returns);
        set("rollout/ep_len_mean", &self.lengths);
        for (key, recent) in &self.reports {
            match key.as_str() {
                Report::SUCCESS => set("rollout/success_rate", recent),
                _ => set(&format!("info/{key}"), recent),
            }
        }
        metrics.set("rollout/episodes", self.count as f64);
    }

    /// The return and the length of the latest episodes, with the newest last.
    pub fn recent(&self) -> impl Iterator<Item = (f64, u64)> {
        self.returns.0.iter().zip(&self.lengths.0).map(|(&total, &length)| (total, length as u64))
    }

    /// Whether the means cover as many episodes as they ever will.
    pub fn window_is_full(&self) -> bool {
        self.returns.0.len() == WINDOW
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_one("steps", self.steps);
        state.put_one("count", self.count);
        state.put("open_returns", &self.open_returns);
        state.put("open_lengths", &self.open_lengths);
        state.put("returns", Vec::from(self.returns.0.clone()));
        state.put("lengths", Vec::from(self.lengths.0.clone()));
        for (key, recent) in &self.reports {
            state.put(&format!("reports.{key}"), Vec::from(recent.0.clone()));
        }
        state
    }

    /// Restores the counts and the finished episodes.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        (self.steps, self.count) = (state.count("steps")?, state.count("count")?);
        (self.returns, self.lengths) = (state.get("returns")?.into(), state.get("lengths")?.into());

        let reports = state.child("reports");
        for key in reports.names() {
            self.reports.insert(key.to_owned(), reports.get(key)?.into());
        }
        Ok(())
    }

    pub fn restore_open(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.fill("open_returns", &mut self.open_returns)?;
        state.fill_counts("open_lengths", &mut self.open_lengths)
    }

    fn finish(&mut self, copy: usize, outcome: Outcome) {
        let total_reward = std::mem::take(&mut self.open_returns[copy]);
        let length = std::mem::take(&mut self.open_lengths[copy]);

        self.count += 1;
        self.returns.push(total_reward);
        self.lengths.push(length as f64);
        if let Some(unlogged) = &mut self.unlogged {
            let truncated = outcome == Outcome::Truncated;
            unlogged.push(Episode { step: self.steps, copy, total_reward, length, truncated });
        }
    }
}

/// The latest values of one statistic.
struct Recent(VecDeque<f64>);

impl Default for Recent {
    fn default() -> Self {
        Self(VecDeque::with_capacity(WINDOW))
    }
}

impl From<Vec<f64>> for Recent {
    fn from(values: Vec<f64>) -> Self {
        let mut recent = Self::default();
        values.into_iter().for_each(|value| recent.push(value));
        recent
    }
}

impl Recent {
    fn push(&mut self, value: f64) {
        if self.0.len() == WINDOW {
            self.0.pop_front();
        }
        self.0.push_back(value);
    }

    fn mean(&self) -> Option<f64> {
        (!self.0.is_empty()).then(|| self.0.iter().sum::<f64>() / self.0.len() as f64)
    }
}
