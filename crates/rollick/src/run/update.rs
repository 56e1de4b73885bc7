//! One update of a run, with the evaluation, logging and saving that follow it.

use std::mem::{replace, take};
use std::time::Instant;

use rollick_pool::Pool;

use super::agent::{Agent, Finish};
use super::folder::{BEST, RunFolder};
use super::hardware::ensure_working;
use crate::config::Config;
use crate::log::{Histogram, Phase};
use crate::network::{Model, variables};
use crate::policy::Policy;
use crate::train::UpdateStage;
use crate::{Error, Result};

const DEFAULT_LOG_ROWS: u64 = 1_000;

impl Agent {
    /// Updates until the run is over, and saves it.
    pub fn train(&mut self) -> Result<Finish> {
        loop {
            match self.finished() {
                Some(finish) => return self.checkpoint().map(|()| finish),
                None => self.update()?,
            }
        }
    }

    /// Collects experience and learns from it once, then evaluates, logs and saves as due.
    ///
    /// After an error the run folder's last checkpoint stands, and a further update starts new
    /// episodes.
    pub fn update(&mut self) -> Result<()> {
        while self.advance()? != UpdateStage::Begin {}
        Ok(())
    }

    /// Does the next stage of an update, and says which follows it.
    #[doc(hidden)]
    pub fn advance(&mut self) -> Result<UpdateStage> {
        match replace(&mut self.stage, UpdateStage::Begin) {
            UpdateStage::End => {
                let (time, steps) =
                    (self.began.elapsed(), self.steps().saturating_sub(self.steps_before));
                self.tuner.iter_mut().for_each(|tuner| tuner.record(time, steps as f64));
                Pool::work_alone(false);
                self.end()?;
            }
            stage => {
                if stage == UpdateStage::Begin {
                    self.begin()?;
                }
                self.stage = self.run_stage(stage).inspect_err(|_| Pool::work_alone(false))?;
            }
        }
        Ok(self.stage)
    }

    /// Skips to the end of any update in progress. It learns nothing more, and episodes stay open.
    #[doc(hidden)]
    pub fn cut_short(&mut self) -> Result<UpdateStage> {
        if !matches!(self.stage, UpdateStage::Begin | UpdateStage::End) {
            (self.stage, self.collector.probe) = (UpdateStage::Begin, None);
            self.conclude(Ok(()))?;
            self.stage = UpdateStage::End;
        }
        Ok(self.stage)
    }

    /// Adds a number of your own to the metrics, and to their row in the logs. If the latest update
    /// has no row, or is still in progress, it goes into the next. A row has the mean of several.
    pub fn record(&mut self, key: &str, value: f64) -> Result<()> {
        let is_taken = !self.recorded.contains_key(key)
            && (["", "step"].contains(&key) || self.metrics().get(key).is_some());
        if is_taken || !value.is_finite() {
            let problem = "a metric needs a name of its own and a finite value";
            return Err(Error::Input(format!("cannot record {key:?} = {value}: {problem}")));
        }
        let (sum, count) = self.recorded.entry(key.to_owned()).or_default();
        (*sum, *count) = (*sum + value, *count + 1.0);

        let Some(row) = &mut self.row else { return Ok(()) };
        row.set(key, *sum / *count);
        if let Some(folder) = &mut self.folder {
            folder.relock()?;
            folder.amend(row, key)?;
        }
        self.tracker.as_mut().map_or(Ok(()), |track| track(row))
    }

    fn begin(&mut self) -> Result<()> {
        self.folder.as_mut().map_or(Ok(()), RunFolder::relock)?;
        self.collector.timeline.resume();
        Pool::work_alone(self.tuner.as_ref().is_some_and(|tuner| tuner.is_alone()));
        (self.began, self.steps_before) = (Instant::now(), self.steps());
        (self.evaluation, self.row) = (None, None);
        if take(&mut self.has_new_row) {
            self.recorded.clear();
        }
        self.probe_scaling();
        Ok(())
    }

    /// Lets the learner do one of its stages.
    fn run_stage(&mut self, stage: UpdateStage) -> Result<UpdateStage> {
        if stage == UpdateStage::Begin {
            self.clock.set(self.steps(), self.config.steps);
            self.collector.env.needs_masks |= self.policy.needs_masks_on_reset();
        }
        let is_on_policy = matches!(self.policy.design.spec.model, Model::ActorCritic { .. });
        let keeps_policy = stage == UpdateStage::Act || stage == UpdateStage::Step && is_on_policy;
        self.revision += u64::from(!keeps_policy);

        let Self { learner, collector, executor, clock, .. } = self;
        let outcome = match learner.advance(stage, collector, &mut **executor, clock) {
            Ok(next) if next != UpdateStage::End => return Ok(next),
            last => self.conclude(last.map(drop)),
        };
        match (self.choose_scaling()?, outcome) {
            (true, Err(error)) if !error.is_divergence() => Err(error),
            (true, _) => self.run_stage(UpdateStage::Begin),
            (false, outcome) => outcome.map(|()| UpdateStage::End),
        }
    }

    /// Notes what the learner has done to the weights.
    fn conclude(&mut self, outcome: Result<()>) -> Result<()> {
        // A device's fault comes first, because the zeros that it leaves can cause any other error.
        let is_finite = self.executor.settle_norms();
        let gradients = if is_finite { Ok(()) } else { Err(Error::gradient_overflowed()) };
        let outcome = ensure_working(&*self.executor).and(outcome).and(gradients);
        if outcome.is_err() {
            self.collector.abandon_episodes();
        }
        self.note_masks();
        self.revision += 1;

        let weights = variables::check_weights(&self.weights, &*self.executor, &mut self.buffer);
        self.has_diverged = weights.is_err() || outcome.as_ref().is_err_and(Error::is_divergence);
        outcome.and(weights)
    }

    fn note_masks(&mut self) {
        if self.policy.design.observations.masks.is_some() {
            let in_dataset = self.learner.dataset().is_some_and(|dataset| dataset.has_masks());
            let spec = &mut self.policy.design.spec;
            spec.has_met_masks |= in_dataset || self.collector.observations().masks().is_some();
            spec.has_masks_on_reset |= in_dataset || self.collector.env.began_with_masks;
        }
    }

    fn end(&mut self) -> Result<()> {
        self.collector.timeline.lap(Phase::Record);
        let seconds = (self.elapsed + self.began.elapsed()).as_secs_f64();
        self.is_out_of_time = self.config.stop.seconds.is_some_and(|limit| seconds >= limit);

        let (steps, before) = (self.steps(), self.steps_before);
        let has_passed = |interval: u64| steps / interval > before / interval;
        let eval_interval = self.config.eval.as_ref().map(|eval| eval.every_steps);
        if eval_interval.is_some_and(|interval| has_passed(interval) || self.finished().is_some()) {
            self.evaluate()?;
            self.collector.timeline.lap(Phase::Evaluate);
        }

        self.own_steps += steps - before;
        self.elapsed += self.began.elapsed();
        let recording = Instant::now();
        self.write_logs(has_passed)?;
        if take(&mut self.has_chosen_scaling) {
            // The checkpoint must have the same network as the config file.
            self.config.env.normalize_obs.then(|| self.checkpoint()).transpose()?;
            self.write_config()?;
        }
        if self.finished().is_some() && self.waits_for_episodes() {
            self.collector.notices.push(format!(
                "nothing has been learned: only {} episodes have ended, and algo.learning_starts or \
                 algo.train_freq waits for more; give them in steps, or set env.max_episode_steps",
                self.episodes()
            ));
        }
        self.collector.timeline.lap(Phase::Record);
        self.elapsed += recording.elapsed();
        Ok(())
    }

    fn evaluate(&mut self) -> Result<()> {
        self.refresh_policy()?;
        let (Some(evaluator), Some(config)) = (&mut self.evaluator, &self.config.eval) else {
            return Ok(());
        };
        let evaluation = evaluator.run(&mut self.policy, config, self.config.seed)?;
        if self.scores.latest.is_nan() {
            self.collector.notices.extend(evaluation.cap_notice());
        }

        // A best policy from other episodes must be beaten on these.
        let best = self.folder.as_ref().map(|folder| folder.file(BEST)).transpose()?;
        let unscored = best.as_ref().filter(|_| self.scores.best.is_nan());
        if let Some(mut earlier) = unscored.and_then(|path| Policy::load(path).ok()) {
            self.scores.best = evaluator.run(&mut earlier, config, self.config.seed)?.mean_return();
        }

        // On a tie the later policy wins: it has had more training.
        self.scores.latest = evaluation.mean_return();
        let is_no_better = self.scores.latest <= self.scores.best;
        self.scores.since_best = if is_no_better { self.scores.since_best + 1 } else { 0 };
        if self.scores.best.is_nan() || self.scores.latest >= self.scores.best {
            self.scores.best = self.scores.latest;
            best.map_or(Ok(()), |path| self.policy.write(&path))?;
        }
        self.evaluation = Some(evaluation);
        Ok(())
    }

    fn histograms(&self) -> Vec<Histogram> {
        let weights = self.weights.iter().filter_map(|(name, weight)| {
            Histogram::of(&format!("weights/{name}"), self.executor.to_vec(*weight).iter().copied())
        });
        self.learner.histograms().into_iter().chain(weights).collect()
    }

    /// Writes whatever is due, given which intervals the last update has passed a multiple of.
    fn write_logs(&mut self, has_passed: impl Fn(u64) -> bool) -> Result<()> {
        let Config { log, checkpoint, steps, .. } = &self.config;
        let log_interval = log.every_steps.unwrap_or(steps.div_ceil(DEFAULT_LOG_ROWS));
        self.has_new_row =
            has_passed(log_interval) || self.evaluation.is_some() || self.finished().is_some();
        let is_logged = self.has_new_row && (self.folder.is_some() || self.tracker.is_some());
        self.row = is_logged.then(|| self.metrics());
        let histograms = if is_logged && log.histograms { self.histograms() } else { Vec::new() };
        let checkpoint_is_due = checkpoint.every_steps.is_some_and(&has_passed)
            || self.timer.is_due(checkpoint.every_seconds);

        self.tracker.as_mut().zip(self.row.as_ref()).map_or(Ok(()), |(track, row)| track(row))?;
        let Some(folder) = &mut self.folder else { return Ok(()) };
        self.row.as_ref().map_or(Ok(()), |row| folder.log(row, histograms))?;
        folder.log_episodes(
            self.collector.episodes.unlogged.iter_mut().flat_map(|episodes| episodes.drain(..)),
        )?;
        folder.flush_if_stale()?;

        if checkpoint.policy_every_steps.is_some_and(&has_passed) {
            let path = folder.numbered_policy(self.collector.episodes.steps)?;
            self.refresh_policy()?;
            self.policy.write(&path)?;
        }
        if checkpoint_is_due { self.checkpoint() } else { Ok(()) }
    }
}
