//! Switching `env.normalize_obs` on by the observations of the first steps, in a run that left it out.

use std::mem::swap;

use super::agent::Agent;
use super::design::{Design, choose_to_normalize};
use crate::Result;
use crate::experience::ScaleProbe;

/// The steps after which the choice is final.
const WINDOW: u64 = 1_024;

impl Agent {
    /// Watches the observations of the update that is beginning, if the choice is open.
    pub(super) fn probe_scaling(&mut self) {
        let probe = || ScaleProbe::new(&self.policy.spaces().observation, &self.config.network);
        self.collector.probe = self.config.env.chooses_scaling.then(probe).flatten();
    }

    /// Follows that update. If its observations call for normalising, what was learned from them
    /// raw is dropped, and this says that the update must be done again.
    pub(super) fn choose_scaling(&mut self) -> Result<bool> {
        let Some(probe) = self.collector.probe.take() else { return Ok(false) };
        let is_first = self.steps_before == 0;
        let reason = probe.judge_observations(is_first);
        match &reason {
            Some(reason) => self.start_again_normalized(reason, is_first)?,
            None => self.config.env.chooses_scaling = self.steps() < WINDOW,
        }
        self.has_chosen_scaling = !self.config.env.chooses_scaling;
        Ok(reason.is_some())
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
