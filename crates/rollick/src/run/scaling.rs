//! Switching `env.normalize_obs` on by the observations of the first steps, in a run that left it out.

use std::mem::swap;

use super::agent::Agent;
use super::design::{Design, choose_to_normalize};
use crate::Result;
use crate::experience::ScaleProbe;

/// The steps after which the choice is final.
const WINDOW: u64 = 1_024;

impl Agent {
    /// Like [`Agent::iterate`], while the choice is open. If the observations call for normalising,
    /// what was learned from them raw is dropped, and training starts again.
    pub(super) fn iterate_and_choose_scaling(&mut self) -> Result<()> {
        let is_first = self.steps() == 0;
        self.collector.probe =
            ScaleProbe::new(&self.policy.spaces().observation, &self.config.network);
        let outcome = self.iterate();
        let probe = self.collector.probe.take();

        let Some(reason) = probe.and_then(|probe| probe.judge_observations(is_first)) else {
            self.config.env.chooses_scaling = self.steps() < WINDOW;
            return outcome;
        };
        self.start_again_normalized(&reason, is_first)?;
        match outcome {
            Err(error) if !error.is_divergence() => Err(error),
            _ => self.iterate(),
        }
    }

    /// Steps that have been logged stay counted. Otherwise the run is the one that the setting gives.
    fn start_again_normalized(&mut self, reason: &str, is_first: bool) -> Result<()> {
        let mut config = self.config.clone();
        let choice = choose_to_normalize(&mut config, reason);
        let (spaces, known) =
            (self.policy.spaces().clone(), |request: &_| self.modules.suiting(request));
        let mut design = Design::for_spaces(config, spaces, self.hardware, &known)?;
        design.policy.spec.keep_masks_of(&self.policy.design.spec);
        let executor = design.executor()?;

        if let Some((new, old)) = design.learner.teacher().zip(self.learner.teacher()) {
            swap(new, old);
        }
        if let Some((new, old)) = design.learner.dataset().zip(self.learner.dataset()) {
            swap(new, old);
        }
        self.collector.start_again(&design.preprocessor, !is_first);
        self.replace_network(design, executor);
        self.choices.push(choice);
        Ok(())
    }
}
