//! One update of a run, with the evaluation, logging and saving that follow it.

use std::time::Instant;

use super::agent::{Agent, Finish};
use super::folder::{BEST, RunFolder};
use crate::Result;
use crate::config::Config;
use crate::log::{Histogram, Phase};
use crate::policy::Policy;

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
        let (started, before) = (Instant::now(), self.steps());
        self.folder.as_mut().map_or(Ok(()), RunFolder::relock)?;
        self.collector.timeline.resume();
        (self.policy_is_stale, self.evaluation) = (true, None);

        let was_choosing = self.config.env.chooses_scaling;
        if was_choosing { self.iterate_and_choose_scaling() } else { self.iterate() }?;
        self.collector.timeline.lap(Phase::Record);

        let steps = self.steps();
        let has_passed = |interval: u64| steps / interval > before / interval;
        if self
            .config
            .eval
            .as_ref()
            .is_some_and(|eval| has_passed(eval.every_steps) || self.finished().is_some())
        {
            self.evaluate()?;
            self.collector.timeline.lap(Phase::Evaluate);
        }

        self.effort = (self.effort.0 + steps - before, self.effort.1 + started.elapsed());
        let recording = Instant::now();
        self.record(has_passed)?;
        if was_choosing && !self.config.env.chooses_scaling {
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
        self.effort.1 += recording.elapsed();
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
    fn record(&mut self, has_passed: impl Fn(u64) -> bool) -> Result<()> {
        let Config { log, checkpoint, steps, .. } = &self.config;
        let log_interval = log.every_steps.unwrap_or(steps.div_ceil(DEFAULT_LOG_ROWS));
        self.has_new_row =
            has_passed(log_interval) || self.evaluation.is_some() || self.finished().is_some();
        let row = (self.folder.is_some() && self.has_new_row).then(|| self.metrics());
        let histograms =
            if row.is_some() && log.histograms { self.histograms() } else { Vec::new() };
        let checkpoint_is_due = checkpoint.every_steps.is_some_and(&has_passed)
            || self.timer.is_due(checkpoint.every_seconds);

        let Some(folder) = &mut self.folder else { return Ok(()) };
        row.map_or(Ok(()), |row| folder.log(&row, histograms))?;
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
