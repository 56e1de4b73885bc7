//! Gradient steps on whole episodes, as they end.

use rollick_graph::{Adam, Blueprint, Column, Element, Executor, Program, Rows, Values};
use rollick_state::{State, StateError};

use super::step::Tracer;
use crate::Result;
use crate::algorithm::off_policy::{EpisodeBatch, EpisodeLoss, Episodes, LONGEST_EPISODE};
use crate::experience::{Minibatch, Replay, Stretch};
use crate::learning::{Averages, ScheduledOptimizer};
use crate::network::{Inputs, ObservationColumns};
use crate::settings::Clock;

/// Each step's discounted return to the end of its episode.
fn to_returns(rewards: &mut [f32], gamma: f32) {
    for step in (1..rewards.len()).rev() {
        rewards[step - 1] += gamma * rewards[step];
    }
}

pub struct EpisodeStep {
    pub averages: Averages,
    config: Episodes,
    gamma: f32,
    gradient: Program,
    descent: ScheduledOptimizer,
    observations: ObservationColumns,
    actions: Column,
    return_column: Column,
    minibatch: Minibatch,
    /// The episodes that wait for an update: how many, and each step's slot in replay and return.
    episodes: usize,
    slots: Vec<u32>,
    returns: Vec<f32>,
}

impl EpisodeStep {
    pub fn declare(
        blueprint: &mut Blueprint,
        config: Episodes,
        loss: &EpisodeLoss<'_>,
        tracer: Tracer<'_>,
    ) -> Self {
        let (actor, settings) = (tracer.network.actor(), tracer.settings);
        let (name, rows) = (format!("{}_optimizer", config.name), config.count * LONGEST_EPISODE);
        let adam = Adam { max_norm: settings.max_grad_norm, ..Adam::default() };
        let descent = tracer.declare_optimizer(blueprint, &name, &[config.weights], adam, None);
        let observations =
            ObservationColumns::declare(blueprint, &actor.preprocessor.input, 0, rows);
        let actions = blueprint.column(Element::F32, &[actor.range.width()], rows);
        let return_column = blueprint.column(Element::F32, &[], rows);
        let mut averages = Averages::declare(blueprint);

        let gradient = blueprint.program(rows, |outputs| {
            let returns = return_column.read();
            let inputs = Inputs::new(observations.read(), None, Vec::new(), returns);
            let now = &actor.preprocessor.encode(&inputs);
            let loss = loss(&EpisodeBatch { now, action: actions.read(), returns });
            outputs.gradients(descent.optimizer, loss.value);
            averages.track(outputs, &Vec::from_iter(loss.metrics()));
        });

        Self {
            averages,
            config,
            gamma: settings.gamma as f32,
            gradient,
            descent,
            observations,
            actions,
            return_column,
            minibatch: Minibatch::default(),
            episodes: 0,
            slots: Vec::new(),
            returns: Vec::new(),
        }
    }

    /// Adds an episode to the batch, and learns from a full one. `after_each` follows each step.
    pub fn take(
        &mut self,
        executor: &mut dyn Executor,
        mut episode: Stretch,
        replay: &Replay,
        clock: &Clock,
        after_each: impl Fn(&mut dyn Executor),
    ) -> Result<()> {
        to_returns(&mut episode.rewards, self.gamma);
        self.slots.extend(episode.slots);
        self.returns.extend(episode.rewards);
        self.episodes += 1;
        if self.episodes < self.config.count || self.slots.is_empty() {
            return Ok(());
        }

        let (count, width) = (self.slots.len(), self.actions.shape().size());
        replay.fetch(&self.slots, &mut self.minibatch);
        self.observations.write(executor, 0, &self.minibatch.observations, 0..count);
        executor.write_rows(self.actions, 0, Values::F32(&self.minibatch.actions[..count * width]));
        executor.write_rows(self.return_column, 0, Values::F32(&self.returns));
        (self.episodes, self.slots, self.returns) = Default::default();

        for _ in 0..self.config.gradient_steps {
            executor.run(self.gradient, Rows::Range(0..count));
            self.descent.step(executor, clock)?;
            after_each(executor);
        }
        Ok(())
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_one("episodes", self.episodes as u64);
        state.put("slots", self.slots.iter().map(|&slot| u64::from(slot)).collect::<Vec<_>>());
        state.put("returns", &self.returns);
        state
    }

    /// Waiting episodes are dropped if they no longer fit in one update.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        let (episodes, slots) =
            (state.get_one::<u64>("episodes")? as usize, state.get::<u64>("slots")?);
        if episodes < self.config.count && slots.len() <= episodes * LONGEST_EPISODE {
            self.returns = vec![0.0; slots.len()];
            state.fill("returns", &mut self.returns)?;
            (self.episodes, self.slots) =
                (episodes, slots.into_iter().map(|slot| slot as u32).collect());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn returns_are_discounted_to_the_end_of_the_episode() {
        let mut rewards = [1.0; 3];
        super::to_returns(&mut rewards, 0.5);
        assert_eq!(rewards, [1.75, 1.5, 1.0]);
    }
}
