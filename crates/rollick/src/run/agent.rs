//! A run in progress.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use rollick_env::View;
use rollick_graph::{Blueprint, Executor, Variable};
use rollick_state::State;

use super::checkpoint_timer::CheckpointTimer;
use super::design::Design;
use super::environments::{Environments, training_copies};
use super::evaluation::Evaluation;
use super::evaluator::{Evaluator, Watcher};
use super::folder::RunFolder;
use super::hardware::{Hardware, ensure_working};
use super::initial_weights::InitialWeights;
use crate::config::Config;
use crate::experience::Collector;
use crate::log::{Metrics, Timeline};
use crate::network::{Module, ModuleRequest, Modules, variables};
use crate::policy::Policy;
use crate::settings::{Clock, check};
use crate::train::Learner;
use crate::{Error, Result};

/// What inherited observation statistics count as, so that the policy's inputs shift only slowly.
const INHERITED_SAMPLES: u64 = 100_000;

/// A policy in training, with its environments and, if it has one, its run folder.
///
/// The caller owns the loop: call [`Agent::update`] until [`Agent::finished`], then
/// [`Agent::checkpoint`]. [`Agent::train`] does just that.
pub struct Agent {
    pub(super) config: Config,
    pub(super) hardware: Hardware,
    pub(super) blueprint: Blueprint,
    pub(super) modules: Modules,
    pub(super) executor: Box<dyn Executor>,
    pub(super) learner: Box<dyn Learner>,
    pub(super) collector: Collector,
    pub(super) scores: Scores,
    pub(super) folder: Option<RunFolder>,
    pub(super) timer: CheckpointTimer,
    /// A copy of the weights with an executor of its own, so that using it cannot disturb training.
    pub(super) policy: Policy,
    pub(super) policy_is_stale: bool,
    /// Whether the latest update diverged, so that nothing may be saved.
    pub(super) has_diverged: bool,
    /// What was chosen for the user, and not yet told.
    pub(super) choices: Vec<String>,
    /// Each of the policy's variables in training, and in the copy.
    mirrored: Vec<(Variable, Variable)>,
    clock: Clock,
    pub(super) weights: Vec<(String, Variable)>,
    buffer: Vec<f32>,
    pub(super) evaluator: Option<Evaluator>,
    /// The evaluation that followed the latest update, if one did.
    pub(super) evaluation: Option<Evaluation>,
    pub(super) has_new_row: bool,
    /// The steps taken and the time spent in this process.
    pub(super) effort: (u64, Duration),
}

/// Mean returns of evaluations; NaN before the first.
#[derive(Clone, Copy)]
pub(super) struct Scores {
    pub latest: f64,
    pub best: f64,
}

/// Why a run is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finish {
    /// It took its `steps`.
    Steps,
    /// It reached `stop.eval_return`.
    EvalReturn,
    /// It reached `stop.train_return`.
    TrainReturn,
    /// It played `stop.episodes`.
    Episodes,
}

impl Agent {
    /// Sets up a run. Nothing is written to disk unless [`Agent::record_to`] is called.
    pub fn new(config: Config, environments: &mut dyn Environments) -> Result<Self> {
        let mut design = Design::new(config, environments)?;
        let initializers = std::mem::take(&mut design.initializers);
        let initial_weights = design.initial_weights.take();
        let mut agent = Self::allocate(design, environments)?;
        initializers.iter().for_each(|each| each.apply(&mut *agent.executor, agent.config.seed));
        if let Some(InitialWeights { values, wrapper_statistics, spec }) = initial_weights {
            values.iter().for_each(|(variable, values)| agent.executor.write(*variable, values));
            agent.collector.statistics.adopt(&*agent.executor, INHERITED_SAMPLES);
            agent.collector.wrapper_statistics = Some(wrapper_statistics);
            agent.policy.design.spec.keep_masks_of(&spec);
        }
        Ok(agent)
    }

    /// An agent whose weights are all still zero.
    pub(super) fn allocate(design: Design, environments: &mut dyn Environments) -> Result<Self> {
        let (executor, mirrored) = (design.executor()?, design.mirrored());
        let Design {
            config,
            hardware,
            blueprint,
            modules,
            preprocessor,
            learner,
            policy,
            choices,
            ..
        } = design;
        let env = training_copies(environments, &config)?;

        let policy = Policy::allocate(policy);
        let evaluator = config.eval.as_ref().map(|_| Evaluator::of(&config, &policy, environments));

        let mut collector = Collector::new(env, &preprocessor, config.seed);
        collector.timeline = Timeline::new(config.log.timings, config.log.trace);

        Ok(Self {
            collector,
            scores: Scores { latest: f64::NAN, best: f64::NAN },
            folder: None,
            timer: CheckpointTimer::default(),
            policy_is_stale: true,
            has_diverged: false,
            weights: variables::weights(&blueprint),
            clock: Clock::default(),
            buffer: Vec::new(),
            evaluator: evaluator.transpose()?,
            evaluation: None,
            has_new_row: false,
            effort: (0, Duration::ZERO),
            config,
            hardware,
            choices,
            blueprint,
            modules,
            executor,
            learner,
            policy,
            mirrored,
        })
    }

    /// Goes on with another design's network and learner, as they start.
    pub(super) fn replace_network(&mut self, design: Design, mut executor: Box<dyn Executor>) {
        design.initializers.iter().for_each(|each| each.apply(&mut *executor, design.config.seed));
        (self.mirrored, self.weights) = (design.mirrored(), variables::weights(&design.blueprint));
        (self.config, self.blueprint, self.executor) = (design.config, design.blueprint, executor);
        (self.learner, self.policy) = (design.learner, Policy::allocate(design.policy));
    }

    /// Why the run is over, if it is.
    pub fn finished(&self) -> Option<Finish> {
        let (stop, episodes) = (&self.config.stop, &self.collector.episodes);
        let train_return = || episodes.mean_return().filter(|_| episodes.window_is_full());

        if stop.eval_return.is_some_and(|target| self.scores.latest >= target) {
            Some(Finish::EvalReturn)
        } else if stop.train_return.is_some_and(|target| train_return() >= Some(target)) {
            Some(Finish::TrainReturn)
        } else if stop.episodes.is_some_and(|limit| episodes.count >= limit) {
            Some(Finish::Episodes)
        } else {
            (self.steps() >= self.config.steps).then_some(Finish::Steps)
        }
    }

    /// Changes the run's total steps. Schedules are laid out anew over it.
    pub fn set_total_steps(&mut self, steps: u64) -> Result<()> {
        check::count("steps", steps)?;
        self.config.steps = steps;
        self.write_config()
    }

    /// Whether it has taken many steps and no gradient step, because it waits for episodes to end.
    #[doc(hidden)]
    pub fn waits_for_episodes(&self) -> bool {
        self.learner.waits_for_episodes()
    }

    /// Makes training refuse an environment that offers no action masks.
    #[doc(hidden)]
    pub fn require_masks(&mut self) {
        self.collector.env.needs_masks = true;
    }

    /// The fraction of the run that is left, at which the next update reads its schedules.
    #[doc(hidden)]
    pub fn remaining(&self) -> f64 {
        (1.0 - self.steps() as f64 / self.config.steps as f64).max(0.0)
    }

    /// Gives a value to a setting whose schedule is `"function"`, such as `algo.learning_rate`.
    #[doc(hidden)]
    pub fn supply(&mut self, key: &str, value: f64) -> Result<()> {
        check::non_negative(key, value)?;
        self.clock.supplied.insert(key.to_owned(), value);
        Ok(())
    }

    /// Gives the teacher of a run whose `advice.teacher` is `"function"`. It takes one of the
    /// environment's own observations, and answers in the environment's units.
    #[doc(hidden)]
    pub fn supply_teacher(
        &mut self,
        function: impl FnMut(View<'_>) -> Result<f32> + Send + 'static,
    ) -> Result<()> {
        let missing = || Error::setting("advice", "is missing, so a teacher would have no effect");
        self.learner.teacher().ok_or_else(missing)?.supply(Box::new(function))
    }

    /// Gives the demonstrations of a run whose `algo.dataset` is `"given"`, as an NPZ file's bytes.
    #[doc(hidden)]
    pub fn supply_dataset(&mut self, npz: &[u8]) -> Result<()> {
        let missing = || Error::setting("algo.dataset", "applies to bc alone");
        self.learner.dataset().ok_or_else(missing)?.supply(npz)
    }

    /// Makes the next update start new episodes, because something else has used the environment.
    #[doc(hidden)]
    pub fn abandon_episodes(&mut self) {
        self.collector.abandon_episodes();
    }

    /// Its PyTorch modules, each with its place and with its current weights as the initial ones.
    #[doc(hidden)]
    pub fn modules(&self) -> Vec<(ModuleRequest, Module)> {
        self.modules.with_weights(&self.blueprint, &*self.executor)
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The run folder.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(RunFolder::path)
    }

    /// Environment steps so far, over all copies.
    pub fn steps(&self) -> u64 {
        self.collector.episodes.steps
    }

    /// Training episodes finished so far.
    pub fn episodes(&self) -> u64 {
        self.collector.episodes.count
    }

    /// The mean return of the last 100 training episodes.
    pub fn mean_return(&self) -> Option<f64> {
        self.collector.episodes.mean_return()
    }

    /// The mean return of the latest evaluation.
    pub fn eval_return(&self) -> Option<f64> {
        Some(self.scores.latest).filter(|score| !score.is_nan())
    }

    /// The statistics of the latest update.
    pub fn metrics(&self) -> Metrics {
        let mut metrics = Metrics::at(self.steps());
        self.collector.episodes.report(&mut metrics);
        self.learner.report(&*self.executor, &mut metrics);
        if let Some(evaluation) = &self.evaluation {
            evaluation.report(&mut metrics);
        }

        let (steps, seconds) = (self.effort.0 as f64, self.effort.1.as_secs_f64());
        metrics.set("time/fps", (steps / seconds).round());
        metrics.set("time/time_elapsed", seconds);
        metrics
    }

    /// Whether [`Agent::metrics`] of the latest update are a row of the log, by `log.every_steps`.
    #[doc(hidden)]
    pub fn has_new_row(&self) -> bool {
        self.has_new_row
    }

    /// With `log.timings`, tables of where the time has gone since this agent was made.
    #[doc(hidden)]
    pub fn timings(&self) -> Option<String> {
        let tables = || self.collector.timeline.tables(self.executor.operation_times());
        self.config.log.timings.then(tables)
    }

    /// A sentence for each image in the observations, on how it is read.
    #[doc(hidden)]
    pub fn describe_images(&self) -> impl Iterator<Item = String> {
        self.policy.design.network.preprocessor().describe_images()
    }

    /// What has been chosen for the user since the last call, in words.
    #[doc(hidden)]
    pub fn take_choices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.choices)
    }

    /// Messages for the user since the last call.
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.collector.notices)
    }

    /// The policy as it is now. If a GPU has failed, it is the last one that was fetched.
    pub fn policy(&mut self) -> &mut Policy {
        _ = self.refresh_policy();
        &mut self.policy
    }

    /// Scores the policy as `[eval]` would, or by that table's defaults. It changes nothing.
    #[doc(hidden)]
    pub fn score(&mut self, environments: &mut dyn Environments) -> Result<Evaluation> {
        self.refresh_policy()?;
        Evaluator::once(&self.config, &mut self.policy, environments, Watcher::Nobody)
    }

    /// Collects experience and learns from it once, and notes what that did to the weights.
    pub(super) fn iterate(&mut self) -> Result<()> {
        self.clock.set(self.steps(), self.config.steps);
        self.collector.env.needs_masks |= self.policy.needs_masks_on_reset();
        let outcome = self.learn().inspect_err(|_| self.collector.abandon_episodes());
        self.note_masks();

        let weights = variables::check_weights(&self.weights, &*self.executor, &mut self.buffer);
        self.has_diverged = weights.is_err() || outcome.as_ref().is_err_and(Error::is_divergence);
        outcome.and(weights)
    }

    /// A device's fault comes first, because the zeros that it leaves can cause any other error.
    fn learn(&mut self) -> Result<()> {
        let outcome =
            self.learner.iterate(&mut self.collector, &mut *self.executor, &mut self.clock);
        let is_finite = self.executor.settle_norms();
        ensure_working(&*self.executor)?;
        outcome?;
        if is_finite { Ok(()) } else { Err(Error::gradient_overflowed()) }
    }

    fn note_masks(&mut self) {
        if self.policy.design.observations.masks.is_some() {
            let in_dataset = self.learner.dataset().is_some_and(|dataset| dataset.has_masks());
            let spec = &mut self.policy.design.spec;
            spec.has_met_masks |= in_dataset || self.collector.observations().masks().is_some();
            spec.has_masks_on_reset |= in_dataset || self.collector.env.began_with_masks;
        }
    }

    pub(super) fn write_config(&mut self) -> Result<()> {
        self.folder.as_mut().map_or(Ok(()), |folder| {
            folder.relock().and_then(|()| folder.write_config(&self.config))
        })
    }

    /// The wrappers' statistics, or the last known ones if the environment has been lost.
    pub(super) fn wrapper_statistics(&self) -> Result<State<'static>> {
        let now = self.collector.wrapper_statistics()?;
        Ok(if now.is_empty() { self.policy.wrapper_statistics.clone() } else { now })
    }

    pub(super) fn refresh_policy(&mut self) -> Result<()> {
        if self.policy_is_stale {
            let fetch =
                |&(ours, theirs): &(Variable, Variable)| (theirs, self.executor.to_vec(ours));
            let fetched: Vec<_> = self.mirrored.iter().map(fetch).collect();
            ensure_working(&*self.executor)?;
            fetched.iter().for_each(|(theirs, values)| self.policy.executor.write(*theirs, values));
            self.policy.wrapper_statistics = self.wrapper_statistics()?;
            self.policy_is_stale = false;
        }
        Ok(())
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Agent");
        fields.field("policy", &self.policy).field("steps", &self.steps()).finish_non_exhaustive()
    }
}
