//! A run in progress.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use rollick_graph::{Blueprint, Executor, Variable};
use rollick_pool::Tuner;
use rollick_state::State;

use super::checkpoint_timer::CheckpointTimer;
use super::design::Design;
use super::environments::{Environments, Tracker, training_copies};
use super::evaluation::Evaluation;
use super::evaluator::{Evaluator, Watcher};
use super::folder::RunFolder;
use super::hardware::{Hardware, ensure_working};
use super::initial_weights::InitialWeights;
use crate::Result;
use crate::config::Config;
use crate::experience::Collector;
use crate::log::{Metrics, Timeline};
use crate::network::{Module, ModuleRequest, Modules, variables};
use crate::policy::Policy;
use crate::settings::{Clock, check};
use crate::train::{Learner, UpdateStage};

/// What inherited observation statistics count as, so that the policy's inputs shift only slowly.
pub(super) const INHERITED_SAMPLES: u64 = 100_000;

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
    /// Counts the changes to the policy in training.
    pub(super) revision: u64,
    /// The revision that the copy has.
    copied_revision: u64,
    /// Whether the latest update diverged, so that nothing may be saved.
    pub(super) has_diverged: bool,
    /// Whether `env.normalize_obs` has been chosen since the run folder's config was written.
    pub(super) has_chosen_scaling: bool,
    /// What was chosen for the user, and not yet told.
    pub(super) choices: Vec<String>,
    /// Each of the policy's variables in training, and in the copy.
    policy_variables: Vec<(Variable, Variable)>,
    pub(super) clock: Clock,
    pub(super) weights: Vec<(String, Variable)>,
    pub(super) buffer: Vec<f32>,
    pub(super) evaluator: Option<Evaluator>,
    /// The evaluation that followed the latest update, if one did.
    pub(super) evaluation: Option<Evaluation>,
    pub(super) has_new_row: bool,
    /// That row, if it has been logged anywhere.
    pub(super) row: Option<Metrics>,
    /// The steps taken and the time spent in this process.
    pub(super) own_steps: u64,
    pub(super) elapsed: Duration,
    pub(super) is_out_of_time: bool,
    /// What the update in progress does next.
    pub(super) stage: UpdateStage,
    /// Chooses between one thread and all, unless the config sets their number.
    pub(super) tuner: Option<Tuner>,
    /// When that update began, and at which step.
    pub(super) began: Instant,
    pub(super) steps_before: u64,
    /// The program's own numbers for the row: the sum and the count under each key.
    pub(super) recorded: BTreeMap<String, (f64, f64)>,
    pub(super) tracker: Option<Tracker>,
    /// What the program keeps in checkpoints, for its own use.
    pub(super) notes: Vec<u8>,
}

/// Mean returns of evaluations; NaN before the first.
#[derive(Clone, Copy)]
pub(super) struct Scores {
    pub latest: f64,
    pub best: f64,
    /// The evaluations since the best was last beaten.
    pub since_best: u64,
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
    /// It went `stop.patience` evaluations without a new best.
    Patience,
    /// It trained for `stop.seconds`.
    Seconds,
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
        let (executor, policy_variables) = (design.executor()?, design.policy_variables());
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
            scores: Scores { latest: f64::NAN, best: f64::NAN, since_best: 0 },
            folder: None,
            timer: CheckpointTimer::default(),
            revision: 1,
            copied_revision: 0,
            has_diverged: false,
            has_chosen_scaling: false,
            weights: variables::weights(&blueprint),
            clock: Clock::default(),
            buffer: Vec::new(),
            evaluator: evaluator.transpose()?,
            evaluation: None,
            has_new_row: false,
            row: None,
            own_steps: 0,
            elapsed: Duration::ZERO,
            is_out_of_time: false,
            stage: UpdateStage::Begin,
            tuner: config.threads.is_none().then(Tuner::default),
            began: Instant::now(),
            steps_before: 0,
            recorded: BTreeMap::new(),
            tracker: config.log.wandb.as_ref().map(|_| environments.wandb(&config)).transpose()?,
            notes: Vec::new(),
            config,
            hardware,
            choices,
            blueprint,
            modules,
            executor,
            learner,
            policy,
            policy_variables,
        })
    }

    /// Goes on with another design's network and learner, as they start.
    pub(super) fn replace_network(&mut self, design: Design, mut executor: Box<dyn Executor>) {
        design.initializers.iter().for_each(|each| each.apply(&mut *executor, design.config.seed));
        (self.policy_variables, self.weights) =
            (design.policy_variables(), variables::weights(&design.blueprint));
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
        } else if stop.patience.is_some_and(|patience| self.scores.since_best >= patience) {
            Some(Finish::Patience)
        } else if self.steps() >= self.config.steps {
            Some(Finish::Steps)
        } else {
            self.is_out_of_time.then_some(Finish::Seconds)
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

        self.recorded.iter().for_each(|(key, (sum, count))| metrics.set(key, sum / count));

        let (steps, seconds) = (self.own_steps as f64, self.elapsed.as_secs_f64());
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
        if self.revision != self.copied_revision {
            let fetch =
                |&(ours, theirs): &(Variable, Variable)| (theirs, self.executor.to_vec(ours));
            let fetched: Vec<_> = self.policy_variables.iter().map(fetch).collect();
            ensure_working(&*self.executor)?;
            fetched.iter().for_each(|(theirs, values)| self.policy.executor.write(*theirs, values));
            self.policy.wrapper_statistics = self.wrapper_statistics()?;
            self.copied_revision = self.revision;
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
