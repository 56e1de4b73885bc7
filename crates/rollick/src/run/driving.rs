//! What the Python package gives a run and asks of it, between the stages of an update.

use std::collections::HashMap;

use rollick_env::{Outcome, View};
use rollick_state::State;

use super::agent::Agent;
use super::changes::{SHAPE_THE_REPLAY, ensure_unchanged};
use crate::experience::REPLAY;
use crate::network::variables;
use crate::policy::Saved;
use crate::settings::check;
use crate::train::UpdateStage;
use crate::{Error, Result};

#[doc(hidden)]
impl Agent {
    /// Makes training refuse an environment that offers no action masks.
    pub fn require_masks(&mut self) {
        self.collector.env.needs_masks = true;
    }

    /// The fraction of the run that is left, at which the next update reads its schedules.
    pub fn remaining(&self) -> f64 {
        (1.0 - self.steps() as f64 / self.config.steps as f64).max(0.0)
    }

    /// Gives a value to a setting that takes a schedule, such as `algo.learning_rate`.
    pub fn supply(&mut self, key: &str, value: f64) -> Result<()> {
        check::non_negative(key, value)?;
        self.clock.supplied.insert(key.to_owned(), value);
        Ok(())
    }

    /// Gives the teacher of a run whose `advice.teacher` is `"function"`. It takes one of the
    /// environment's own observations, and answers in the environment's units.
    pub fn supply_teacher(
        &mut self,
        function: impl FnMut(View<'_>) -> Result<f32> + Send + 'static,
    ) -> Result<()> {
        let missing = || Error::setting("advice", "is missing, so a teacher would have no effect");
        self.learner.teacher().ok_or_else(missing)?.supply(Box::new(function))
    }

    /// Gives the demonstrations of a run whose `algo.dataset` is `"given"`, as an NPZ file's bytes.
    pub fn supply_dataset(&mut self, npz: &[u8]) -> Result<()> {
        let missing = || Error::setting("algo.dataset", "applies to bc alone");
        self.learner.dataset().ok_or_else(missing)?.supply(npz)
    }

    /// Drops any update in progress, and makes the next one start new episodes.
    pub fn abandon_episodes(&mut self) {
        self.stage = UpdateStage::Begin;
        self.collector.abandon_episodes();
    }

    /// Lets the schedules and the warm-up go on as if `steps` had been taken so far.
    pub fn count_from(&mut self, steps: u64) {
        self.clock.origin = self.steps() as f64 - steps as f64;
        self.learner.count_from(steps);
    }

    /// The actions that the next stage takes, if it is a step and they are fit for an environment.
    pub fn actions(&self) -> Option<&[f32]> {
        let actions = (self.stage == UpdateStage::Step).then(|| self.learner.actions());
        actions.filter(|actions| actions.iter().all(|action| action.is_finite()))
    }

    /// The same in the network's units, before any clipping.
    pub fn raw_actions(&self) -> Option<Vec<f32>> {
        self.actions().map(|_| self.learner.raw_actions(&*self.executor))
    }

    /// Takes others in their place, in both units. Only off-policy learners can.
    pub fn replace_actions(&mut self, raw: &[f32], actions: &[f32]) -> Result<()> {
        let fit = |own: &[f32]| own.len() == raw.len() && own.len() == actions.len();
        let is_done = self.actions().is_some_and(fit) && self.learner.replace_actions(raw, actions);
        is_done.then_some(()).ok_or_else(|| Error::Input("these actions cannot be replaced".into()))
    }

    /// What the latest step did to each copy's episode.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.collector.env.step.outcomes
    }

    /// Normalises `env.normalize_leaves` by the program's means and deviations, which list each
    /// leaf's in turn, and came from `count` samples.
    pub fn supply_statistics(&mut self, statistics: [&[f32]; 2], count: u64) -> Result<()> {
        let width = self.collector.statistics.width();
        let fit =
            |numbers: &&[f32]| numbers.len() == width && numbers.iter().all(|x| x.is_finite());
        let problem = format_args!("needs {width} finite means and deviations");
        check::that(statistics.iter().all(fit), "env.normalize_leaves", problem)?;

        self.revision += 1;
        self.collector.statistics.supply(&mut *self.executor, statistics, count.max(1));
        Ok(())
    }

    /// Says whether the environment has applied those statistics to its observations already.
    pub fn bypass_normalizer(&mut self, is_bypassed: bool) {
        self.collector.statistics.bypass(&mut *self.executor, is_bypassed);
    }

    /// Divides rewards by the program's deviation as they are learned from, and clips them.
    pub fn supply_reward_scale(&mut self, deviation: f32, clip: f32, count: u64) -> Result<()> {
        check::positive("the rewards' deviation", deviation.into())?;
        check::positive("env.clip_reward", clip.into())?;
        self.learner.reward_shaping().into_iter().for_each(|shaping| {
            shaping.supply(deviation, clip, count.max(1));
        });
        Ok(())
    }

    /// Every named variable: the weights, the targets, the statistics and the optimisers' averages.
    pub fn variables(&self) -> State<'static> {
        variables::save(&self.blueprint, &*self.executor)
    }

    /// Overwrites some of them, or none if one does not fit.
    pub fn set_variables(&mut self, given: &[(String, &[f32])]) -> Result<()> {
        let own: HashMap<_, _> = self.blueprint.named_variables().collect();
        for (name, values) in given {
            let fits = own.get(name).is_some_and(|own| own.shape().size() == values.len());
            if !(fits && values.iter().all(|value| value.is_finite())) {
                return Err(Error::Input(format!("{name} is not finite, or does not fit")));
            }
        }

        self.revision += 1;
        given.iter().for_each(|(name, values)| self.executor.write(own[name], values));
        Ok(())
    }

    /// A number that changes whenever the policy may have.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The return and the length of the last 100 episodes, with the newest last.
    pub fn recent_episodes(&self) -> impl Iterator<Item = (f64, u64)> {
        self.collector.episodes.recent()
    }

    /// Sets what checkpoints hold as [`Saved::notes`].
    pub fn set_notes(&mut self, notes: Vec<u8>) {
        self.notes = notes;
    }

    /// Takes the replay buffer of any checkpoint that has one for this task, and starts new episodes.
    pub fn take_replay(&mut self, saved: &Saved) -> Result<()> {
        let (state, ours) = (saved.state(), self.policy.spaces());
        let stored = state.child(&format!("learner.{REPLAY}"));
        let Some(replay) = self.learner.replay().filter(|_| !stored.is_empty()) else {
            return Err(saved.fault("it holds no replay buffer that this agent could use"));
        };
        let theirs = &saved.spec().spaces;
        if !theirs.suit(ours) {
            return Err(saved.fault(format_args!("it is for {theirs}, not {ours}")));
        }
        let occasion = "from the value that this replay buffer was saved under";
        ensure_unchanged(&saved.config()?, &self.config, SHAPE_THE_REPLAY, occasion)?;

        replay.restore(&stored).map_err(|error| saved.fault(error))?;
        self.abandon_episodes();
        Ok(())
    }
}
