//! Hindsight experience replay (Andrychowicz et al. 2017), with Stable-Baselines3's settings: learn
//! from an episode as if its goal had been one that it reached.

use rollick_env::{GoalOutcomes, Space, Values, VectorEnv};
use rollick_state::Random;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::experience::{GoalSelection, Minibatch, Relabelling, Replay, RewardShaping};
use crate::settings::check;
use crate::{Context, Error, Result};

const TABLE: &str = "her";

/// The settings of hindsight replay.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct HerConfig {
    /// The samples that get another goal, on average, for each one that keeps its own.
    pub n_sampled_goal: usize,
    /// Which of the episode's achieved goals they get.
    pub goal_selection_strategy: GoalSelection,
}

impl Default for HerConfig {
    fn default() -> Self {
        Self { n_sampled_goal: 4, goal_selection_strategy: GoalSelection::Future }
    }
}

impl HerConfig {
    pub(crate) fn validate(&self, Context { env, .. }: Context<'_>) -> Result<()> {
        check::within("her.n_sampled_goal", self.n_sampled_goal, 1..=1_000_000)?;
        let problem = "cannot be used with env.reward_delay: a new goal's reward comes at once";
        check::that(env.reward_delay.is_none(), TABLE, problem)?;
        let problem = "cannot be used with env.tasks, each of which has its own rewards";
        check::that(env.tasks.is_empty(), TABLE, problem)
    }
}

pub struct Hindsight {
    config: HerConfig,
    relabelling: Relabelling,
    /// The numbers in a goal.
    goal_size: usize,
}

impl Hindsight {
    pub fn new(config: HerConfig, observation: &Space) -> Result<Self> {
        let leaves = observation.leaves("obs");
        let find = |path| leaves.iter().position(|(own, _)| own == path);
        let goals = find("obs.achieved_goal").zip(find("obs.desired_goal"));
        let storage = |leaf: usize| (leaves[leaf].1.size(), leaves[leaf].1.dtype.is_byte());
        let Some(goals) = goals.filter(|&(a, b)| storage(a) == storage(b)) else {
            let problem = format!(
                "needs a Dict observation whose achieved_goal and desired_goal are arrays of one \
                 shape and type, not {observation}"
            );
            return Err(Error::setting(TABLE, problem));
        };
        let goal_size = leaves[goals.0].1.size();
        Ok(Self { config, relabelling: Relabelling::new(goals.into()), goal_size })
    }

    /// Changes the goals of part of a new minibatch, with the rewards and endings that they bring.
    pub fn relabel(
        &mut self,
        env: &mut dyn VectorEnv,
        (replay, shaping): (&Replay, &RewardShaping),
        random: &mut Random,
        batch: &mut Minibatch,
    ) -> Result<()> {
        let HerConfig { n_sampled_goal, goal_selection_strategy } = self.config;
        let chance = n_sampled_goal as f64 / (n_sampled_goal + 1) as f64;
        replay.change_goals(
            random,
            (goal_selection_strategy, chance),
            batch,
            &mut self.relabelling,
        );

        if let Some(goals) = self.relabelling.goals(batch) {
            let mut outcomes = self.outcomes(env, goals)?;
            shaping.sign(&mut outcomes.rewards);
            replay.change_returns(&self.relabelling, &outcomes, batch);
        }
        Ok(())
    }

    fn outcomes(&self, env: &mut dyn VectorEnv, goals: [Values; 2]) -> Result<GoalOutcomes> {
        let outcomes = env.goal_outcomes(&goals[0], &goals[1]).map_err(Error::Environment)?;
        let problem = "needs an environment that gives the rewards of other goals";
        let outcomes = outcomes.ok_or_else(|| Error::setting(TABLE, problem))?;

        let count = match &goals[0] {
            Values::Bytes(bytes) => bytes.len() / self.goal_size,
            Values::Floats(floats) => floats.len() / self.goal_size,
        };
        let is_sound = outcomes.rewards.len() == count
            && outcomes.rewards.iter().all(|reward| reward.is_finite())
            && outcomes.terminated.as_ref().is_none_or(|flags| flags.len() == count);
        is_sound.then_some(outcomes).ok_or_else(|| {
            Error::Training(format!(
                "compute_reward and compute_terminated were given a batch of {count} goals, and \
                 must give one finite number for each; compare goals along their last axis"
            ))
        })
    }
}
