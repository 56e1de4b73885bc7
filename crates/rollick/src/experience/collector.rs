//! The training environments, and the records that follow from stepping them.

use rollick_env::{Batch, Restored, Step, VectorEnv};
use rollick_state::{State, StateError, derive_seed};

use super::checked::CheckedEnv;
use super::episodes::Episodes;
use super::normalizer::ObservationStatistics;
use super::scale::ScaleProbe;
use crate::log::{Phase, Timeline};
use crate::network::Preprocessor;
use crate::{Error, Result};

pub struct Collector {
    pub episodes: Episodes,
    pub statistics: ObservationStatistics,
    /// Present while the run has yet to choose whether to normalise.
    pub probe: Option<ScaleProbe>,
    /// A policy's statistics, which the environment's wrappers get before they are first used.
    pub wrapper_statistics: Option<State<'static>>,
    /// Things that the user should hear of.
    pub notices: Vec<String>,
    pub timeline: Timeline,
    pub env: CheckedEnv,
    readiness: Readiness,
    seed: u64,
    /// How often all copies were reset. Each time has its own seeds.
    resets: u64,
}

/// The environment is not touched until training needs it, so that loading never steps one.
enum Readiness {
    NeedsReset,
    NeedsRestoring(State<'static>),
    Running,
}

impl Collector {
    pub fn new(env: Box<dyn VectorEnv>, preprocessor: &Preprocessor, seed: u64) -> Self {
        Self {
            episodes: Episodes::new(env.copies()),
            statistics: ObservationStatistics::new(preprocessor.standardizers()),
            probe: None,
            wrapper_statistics: Some(State::default()),
            notices: Vec::new(),
            timeline: Timeline::default(),
            env: CheckedEnv::new(env),
            readiness: Readiness::NeedsReset,
            seed,
            resets: 0,
        }
    }

    /// Goes on for a new network, in new episodes. Unless it `keeps_count`, it is as if new.
    pub fn start_again(&mut self, preprocessor: &Preprocessor, keeps_count: bool) {
        self.statistics = ObservationStatistics::new(preprocessor.standardizers());
        self.abandon_episodes();
        if !keeps_count {
            let unlogged = self.episodes.unlogged.take().map(|_| Vec::new());
            self.episodes = Episodes::new(self.env.copies());
            (self.episodes.unlogged, self.resets, self.env.ticks) = (unlogged, 0, 0);
        }
    }

    /// Gets the copies ready to step, and says whether they started new episodes for that.
    pub fn prepare(&mut self) -> Result<bool> {
        if let Some(statistics) = &self.wrapper_statistics {
            self.env.env.adopt_statistics(statistics).map_err(Error::Environment)?;
            self.wrapper_statistics = None;
        }
        if let Readiness::NeedsRestoring(snapshot) = &self.readiness {
            self.readiness = match self.env.env.restore(snapshot).map_err(Error::Environment)? {
                Restored::Exactly => Readiness::Running,
                Restored::Partly(reason) => {
                    self.notices.push(format!("the resume may be inexact: {reason}"));
                    Readiness::Running
                }
                Restored::No(reason) => {
                    self.notices.push(format!(
                        "the resume is inexact, and new episodes were started: {reason}"
                    ));
                    Readiness::NeedsReset
                }
            };
        }

        let needs_reset = matches!(self.readiness, Readiness::NeedsReset);
        if needs_reset {
            let seed = |copy| derive_seed(self.seed, &format!("env/{copy}/{}", self.resets));
            let seeds: Vec<_> = (0..self.env.copies()).map(seed).collect();
            self.env.reset(&seeds)?;
            self.episodes.abandon();
            (self.readiness, self.resets) = (Readiness::Running, self.resets + 1);
        }
        self.timeline.lap(Phase::Environment);
        Ok(needs_reset)
    }

    /// Gives up the open episodes. The next [`Collector::prepare`] starts new ones.
    pub fn abandon_episodes(&mut self) {
        self.readiness = Readiness::NeedsReset;
    }

    /// What each copy acts on next.
    pub fn observations(&self) -> &Batch {
        &self.env.step.observations
    }

    pub fn advance(&mut self, actions: &[f32]) -> Result<&Step> {
        self.advance_uncounted(actions)?;
        self.episodes.record(&self.env.step);
        Ok(&self.env.step)
    }

    /// A step that feeds the observation statistics and counts for nothing else.
    pub fn advance_uncounted(&mut self, actions: &[f32]) -> Result<&Step> {
        self.statistics.observe(&self.env.step.observations);
        self.probe.iter_mut().for_each(|probe| probe.observe(&self.env.step.observations));
        self.env.advance(actions)?;
        self.timeline.lap(Phase::Environment);
        Ok(&self.env.step)
    }

    /// The running statistics of the environment's wrappers, as training has left them.
    pub fn wrapper_statistics(&self) -> Result<State<'static>> {
        let of_env = || self.env.env.statistics().map_err(Error::Environment);
        self.wrapper_statistics.clone().map_or_else(of_env, Ok)
    }

    /// Open episodes can be taken up again only from `between_updates`.
    pub fn save(&self, between_updates: bool) -> Result<State<'_>> {
        let readiness = if between_updates { &self.readiness } else { &Readiness::NeedsReset };
        let mut state = State::default();
        state.put_child("episodes", self.episodes.save());
        state.put_child("statistics", self.statistics.save());
        state.put_child("observations", self.observations().save());
        state.put_one("resets", self.resets);
        state.put_one("ticks", self.env.ticks);
        state.put_one("is_running", u8::from(!matches!(readiness, Readiness::NeedsReset)));

        match readiness {
            Readiness::NeedsReset => {}
            Readiness::NeedsRestoring(snapshot) => state.put_child("env", snapshot.clone()),
            Readiness::Running => {
                state.put_child("env", self.env.env.save().map_err(Error::Environment)?)
            }
        }
        Ok(state)
    }

    /// Restores what holds in any environment with the same spaces.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.resets = state.count("resets")?;
        self.episodes.restore(&state.child("episodes"))?;
        self.statistics.restore(&state.child("statistics"))
    }

    /// Restores the episodes in progress, which needs the same copies of the same environment.
    pub fn restore_open_episodes(&mut self, state: &State<'_>) -> Result<(), StateError> {
        if state.get_one::<u8>("is_running")? == 1 {
            self.readiness = Readiness::NeedsRestoring(state.child("env").into_owned());
        }
        self.env.ticks = state.count("ticks")?;
        self.env.restore_observations(&state.child("observations"))?;
        self.episodes.restore_open(&state.child("episodes"))
    }
}
