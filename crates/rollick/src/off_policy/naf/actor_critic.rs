//! NAF's policy gradient: minimise `−mean log π(a|s) · sg(G − b)` over the latest episodes.

use rollick_graph::{Blueprint, Column, Element, Executor, Program, Rows, Values};
use rollick_state::{State, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Naf;
use crate::Result;
use crate::config::Config;
use crate::experience::{Minibatch, Replay, Stretch};
use crate::learning::{Averages, ScheduledOptimizer};
use crate::network::{Inputs, NafPolicy, ObservationColumns, OffPolicyNetwork, Quadratic};
use crate::off_policy::LONGEST_EPISODE;
use crate::off_policy::target::Target;
use crate::settings::{Clock, check};

/// What the policy gradient subtracts from each return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NafBaseline {
    /// A value head of its own, regressed on the returns.
    Head,
    /// The target network's V, which needs Q-learning.
    Target,
    /// Nothing.
    Zero,
}

pub fn validate(naf: &Naf, config: &Config) -> Result<()> {
    let default = Naf::default();
    if !naf.actor_critic {
        let changes = [
            ("algo.q_learning", !naf.q_learning),
            (
                "algo.actor_critic_episodes",
                naf.actor_critic_episodes != default.actor_critic_episodes,
            ),
            ("algo.actor_critic_steps", naf.actor_critic_steps != default.actor_critic_steps),
            ("algo.baseline", naf.baseline != default.baseline),
        ];
        let problem = "can change only when algo.actor_critic is true";
        return changes
            .into_iter()
            .try_for_each(|(key, is_changed)| check::that(!is_changed, key, problem));
    }

    check::within("algo.actor_critic_episodes", naf.actor_critic_episodes, 1..=1_000)?;
    check::within("algo.actor_critic_steps", naf.actor_critic_steps, 1..=10_000)?;
    check::that(
        naf.policy != NafPolicy::Deterministic,
        "algo.actor_critic",
        "needs log π; set algo.policy to \"gaussian\" or \"boltzmann\"",
    )?;
    check::that(
        config.network.memory.is_none(),
        "algo.actor_critic",
        "cannot be used with network.memory; use ppo",
    )?;
    check::that(
        naf.q_learning || naf.baseline != NafBaseline::Target,
        "algo.baseline",
        "cannot be \"target\" without algo.q_learning, which is what trains V",
    )?;

    // An episode waits in replay for the rest of its update.
    let least =
        config.env.n_envs.saturating_mul((naf.actor_critic_episodes + 1) * (LONGEST_EPISODE + 64));
    let problem = format!("must be at least {least}, to hold the episodes of algo.actor_critic");
    check::that(naf.buffer_size >= least, "algo.buffer_size", problem)
}

/// Each step's discounted return to the end of its episode.
fn to_returns(rewards: &mut [f32], gamma: f32) {
    for step in (1..rewards.len()).rev() {
        rewards[step - 1] += gamma * rewards[step];
    }
}

pub struct ActorCriticUpdate {
    pub averages: Averages,
    config: Naf,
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

impl ActorCriticUpdate {
    pub fn declare(
        config: &Naf,
        network: &Quadratic,
        target: &Quadratic,
        blueprint: &mut Blueprint,
    ) -> Self {
        let (actor, rows) = (network.actor(), config.actor_critic_episodes * LONGEST_EPISODE);
        let descent =
            config.common().descent(blueprint, "actor_critic_optimizer", actor.weights, None);
        let observations =
            ObservationColumns::declare(blueprint, &actor.preprocessor.input, 0, rows);
        let actions = blueprint.column(Element::F32, &[actor.range.width()], rows);
        let return_column = blueprint.column(Element::F32, &[], rows);
        let mut averages = Averages::declare(blueprint);

        let gradient = blueprint.program(rows, |outputs| {
            let returns = return_column.read();
            let inputs = Inputs::new(observations.read(), None, Vec::new(), returns);
            let now = &actor.preprocessor.encode(&inputs);
            let parabola = network.parabola(now);

            let advantage = match (config.baseline, parabola.baseline) {
                (NafBaseline::Target, _) => returns - target.parabola(now).value,
                (_, Some(baseline)) => returns - baseline,
                _ => returns,
            };
            let policy_loss =
                -(parabola.log_prob(actions.read()) * advantage.stop_gradient()).batch_mean();
            let baseline_loss = advantage.square().batch_mean();
            outputs.gradients(descent.optimizer, policy_loss + baseline_loss);

            let deviation = parabola.deviation().batch_mean();
            let statistics = [
                ("train/policy_loss", policy_loss),
                ("train/baseline_loss", baseline_loss),
                ("train/std", deviation),
            ];
            averages.track(outputs, &statistics);
        });

        Self {
            averages,
            config: config.clone(),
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

    pub(super) fn learn(
        &mut self,
        executor: &mut dyn Executor,
        mut episode: Stretch,
        replay: &Replay,
        target: Target,
        clock: &Clock,
    ) -> Result<()> {
        to_returns(&mut episode.rewards, self.config.gamma as f32);
        self.slots.extend(episode.slots);
        self.returns.extend(episode.rewards);
        self.episodes += 1;
        if self.episodes < self.config.actor_critic_episodes || self.slots.is_empty() {
            return Ok(());
        }

        let (count, width) = (self.slots.len(), self.actions.shape().size());
        replay.fetch(&self.slots, &mut self.minibatch);
        self.observations.write(executor, 0, &self.minibatch.observations, 0..count);
        executor.write_rows(self.actions, 0, Values::F32(&self.minibatch.actions[..count * width]));
        executor.write_rows(self.return_column, 0, Values::F32(&self.returns));
        (self.episodes, self.slots, self.returns) = Default::default();

        for _ in 0..self.config.actor_critic_steps {
            executor.run(self.gradient, Rows::Range(0..count));
            self.descent.step(executor, clock)?;
            target.follow(executor);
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
        if episodes < self.config.actor_critic_episodes && slots.len() <= episodes * LONGEST_EPISODE
        {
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
