//! Arms with their scores, ranked within each environment.

use std::collections::HashSet;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use rollick::{Error, Result};

use crate::arms::Arm;
use crate::run::Run;
use crate::statistics::{Estimate, Statistic, probability_of_higher};

/// The default score is the first return that every run has, or else the first of these that any has.
const USUAL_SCORES: [&str; 3] = ["eval/mean_reward", "rollout/ep_rew_mean", "train/loss"];
/// The arms that get a colour, and a place in the comparison of pairs.
pub const TOP_ARMS: usize = 8;

/// A comparison of runs. It displays as tables for a terminal.
pub struct Report {
    /// A run's score is the last value of this that it logged.
    pub(crate) metric: String,
    pub(crate) rankings: Vec<Ranking>,
}

/// The arms on one environment, the best score first. Returns from others are not comparable.
pub struct Ranking {
    pub env: String,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub arm: Arm,
    /// Of the runs that have logged the metric.
    pub scores: Vec<f64>,
    /// Their interquartile mean.
    pub estimate: Option<Estimate>,
    lower_is_better: bool,
}

impl Report {
    /// Reads the runs in or below these folders, as far as each has come.
    pub fn of(folders: &[impl AsRef<Path>], metric: Option<&str>) -> Result<Self> {
        let runs = Run::find(folders)?;
        let metric = choose_metric(&runs, metric)?;

        let mut by_env: IndexMap<String, Vec<Run>> = IndexMap::new();
        for run in runs {
            by_env.entry(run.setting("env.id").unwrap_or("Runs").to_owned()).or_default().push(run);
        }
        let rankings = by_env.into_iter().map(|(env, runs)| Ranking::new(env, runs, &metric));
        Ok(Self { rankings: rankings.collect(), metric })
    }

    /// What a reader should know before trusting the figures.
    pub fn cautions(&self) -> Vec<String> {
        let mut cautions = Vec::new();
        for run in self.rankings.iter().flat_map(Ranking::runs) {
            if run.last(&self.metric).is_none() {
                cautions.push(format!(
                    "{} has logged no {}, so it has no score",
                    run.name, self.metric
                ));
            }
        }
        for Entry { arm, .. } in self.rankings.iter().flat_map(|ranking| &ranking.entries) {
            let mut seen = HashSet::new();
            if arm.runs.iter().flat_map(|run| &run.seed).any(|seed| !seen.insert(seed)) {
                cautions
                    .push(format!("{} has a seed twice, so its interval is too narrow", arm.name));
            }
        }
        cautions
    }
}

impl Ranking {
    fn new(env: String, runs: Vec<Run>, metric: &str) -> Self {
        let lower_is_better = metric.ends_with("loss") || metric.ends_with("error");
        let enter = |arm: Arm| {
            let scores: Vec<_> = arm.runs.iter().filter_map(|run| run.last(metric)).collect();
            let estimate = Statistic::InterquartileMean.estimate(&scores).ok();
            Entry { estimate, scores, arm, lower_is_better }
        };
        let mut entries: Vec<_> = Arm::all_of(runs).into_par_iter().map(enter).collect();

        let sign = if lower_is_better { -1.0 } else { 1.0 };
        let rank_score =
            |entry: &Entry| entry.estimate.map_or(f64::NEG_INFINITY, |own| sign * own.value);
        entries.sort_by(|a, b| rank_score(b).total_cmp(&rank_score(a)));
        Self { env, entries }
    }

    pub fn top(&self) -> &[Entry] {
        &self.entries[..self.entries.len().min(TOP_ARMS)]
    }

    /// The arms that each is compared with.
    pub fn compared(&self) -> &[Entry] {
        if self.entries.len() > 1 { self.top() } else { &[] }
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.entries.iter().flat_map(|entry| &entry.arm.runs)
    }

    pub fn metrics(&self) -> IndexSet<&str> {
        metrics_of(self.runs())
    }
}

impl Entry {
    /// The chance that one of these runs scores better than one of another arm's.
    pub fn chance_against(&self, other: &Self) -> Option<f64> {
        let is_a_pair = !std::ptr::eq(self, other) && self.estimate.and(other.estimate).is_some();
        let (high, low) = if self.lower_is_better { (other, self) } else { (self, other) };
        is_a_pair.then(|| probability_of_higher(&high.scores, &low.scores))
    }

    pub fn unfinished(&self) -> usize {
        self.arm.runs.iter().filter(|run| run.is_unfinished()).count()
    }

    pub fn summary(&self, statistic: Statistic) -> Option<f64> {
        self.estimate.map(|_| statistic.of(&self.scores))
    }

    pub fn count(&self) -> String {
        match self.unfinished() {
            0 => self.arm.runs.len().to_string(),
            unfinished => format!("{} ({unfinished} unfinished)", self.arm.runs.len()),
        }
    }
}

fn metrics_of<'a>(runs: impl Iterator<Item = &'a Run>) -> IndexSet<&'a str> {
    runs.flat_map(|run| run.log.columns.keys()).map(String::as_str).collect()
}

fn choose_metric(runs: &[Run], wanted: Option<&str>) -> Result<String> {
    let logged = metrics_of(runs.iter());
    let Some(wanted) = wanted else {
        let started = || runs.iter().filter(|run| !run.log.steps.is_empty());
        let usual = |count| USUAL_SCORES.into_iter().take(count).filter(|key| logged.contains(key));
        let in_all = usual(2).find(|key| started().all(|run| run.last(key).is_some()));
        let in_some = usual(USUAL_SCORES.len()).next().or(logged.first().copied());
        return Ok(in_all.or(in_some).unwrap_or(USUAL_SCORES[1]).to_owned());
    };

    let found = logged.iter().find(|key| key.eq_ignore_ascii_case(wanted.trim()));
    found.map(|&key| key.to_owned()).ok_or_else(|| {
        let logged = Vec::from_iter(logged.iter().copied()).join(", ");
        Error::Input(format!("no run has logged {wanted:?}; there are: {logged}"))
    })
}
