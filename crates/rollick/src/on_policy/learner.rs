//! One iteration of on-policy training, whatever the algorithm.

use rollick_env::Outcome;
use rollick_graph::{Blueprint, Element, Executor, Values};
use rollick_state::{Random, State, StateError, stream};

use super::advantage::{self, Trajectories};
use super::{Minibatches, Samples, Update};
use crate::config::{Clock, Config, EnvConfig, check};
use crate::experience::{Collector, RewardScaler, Rollout, RolloutShape};
use crate::network::ActorCritic;
use crate::run::Learner;
use crate::{Metrics, Result};

/// What the loop needs to know of an algorithm's settings.
#[derive(Clone, Copy)]
pub struct LoopSettings {
    pub n_steps: usize,
    pub gamma: f64,
    pub gae_lambda: f64,
    pub centres_rollout: bool,
    pub keeps_distributions: bool,
}

impl LoopSettings {
    pub fn validate(&self, env: &EnvConfig) -> Result<()> {
        check::count("algo.n_steps", self.n_steps as u64)?;
        check::within("algo.gamma", self.gamma, 0.0..=1.0)?;
        check::within("algo.gae_lambda", self.gae_lambda, 0.0..=1.0)?;

        // Rows are numbered by `u32`.
        let rows = self.n_steps as u128 * env.n_envs as u128;
        check::that(
            rows <= 1 << 30,
            if env.n_envs > self.n_steps { "env.n_envs" } else { "algo.n_steps" },
            format_args!(
                "is too large to fit in memory: env.n_envs × algo.n_steps is {rows}, and at most 2^30"
            ),
        )
    }
}

pub struct OnPolicy<U> {
    settings: LoopSettings,
    samples: Samples,
    update: U,
    scaler: Option<RewardScaler>,
    minibatches: Minibatches,
    action_random: Random,
    advantages: Vec<f32>,
    returns: Vec<f32>,
    explained_variance: f64,
}

impl<U> OnPolicy<U> {
    pub(super) fn declare(
        settings: LoopSettings,
        config: &Config,
        network: &ActorCritic,
        blueprint: &mut Blueprint,
        declare_update: impl FnOnce(&mut Blueprint, &Samples) -> U,
    ) -> Self {
        let LoopSettings { n_steps: steps, keeps_distributions, gamma, .. } = settings;
        let shape = RolloutShape { steps, copies: config.env.n_envs, keeps_distributions };
        let samples = Samples {
            rollout: Rollout::declare(blueprint, network, shape),
            advantages: blueprint.column(Element::F32, &[], shape.rows()),
            returns: blueprint.column(Element::F32, &[], shape.rows()),
        };

        Self {
            settings,
            update: declare_update(blueprint, &samples),
            samples,
            scaler: config
                .env
                .normalize_reward
                .then(|| RewardScaler::new(gamma, config.env.clip_reward)),
            minibatches: Minibatches {
                rows: Vec::new(),
                random: stream(config.seed, "minibatches"),
            },
            action_random: stream(config.seed, "actions"),
            advantages: Vec::new(),
            returns: Vec::new(),
            explained_variance: f64::NAN,
        }
    }

    fn estimate_advantages(&mut self, executor: &mut dyn Executor) {
        let Rollout { rewards, outcomes, values, final_values, .. } = &self.samples.rollout;
        let (rows, LoopSettings { gamma, gae_lambda, .. }) =
            (&mut self.minibatches.rows, self.settings);
        rows.clear();
        rows.extend(
            (0..outcomes.len() as u32).filter(|&row| outcomes[row as usize] != Outcome::Idle),
        );

        self.advantages.resize(rewards.len(), 0.0);
        let trajectories = Trajectories { rewards, outcomes, values, final_values };
        trajectories.advantages(gamma as f32, gae_lambda as f32, &mut self.advantages);
        self.returns.clear();
        self.returns
            .extend(self.advantages.iter().zip(values).map(|(advantage, value)| advantage + value));

        let variance = |values| advantage::mean_and_variance(values, rows).1;
        self.explained_variance = 1.0 - variance(&self.advantages) / variance(&self.returns);
        if self.settings.centres_rollout {
            advantage::centre(&mut self.advantages, rows);
        }

        executor.write_rows(self.samples.advantages, 0, Values::F32(&self.advantages));
        executor.write_rows(self.samples.returns, 0, Values::F32(&self.returns));
    }
}

impl<U: Update> Learner for OnPolicy<U> {
    fn iterate(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &Clock,
    ) -> Result<()> {
        let rollout = &mut self.samples.rollout;
        if collector.statistics.need_samples() {
            rollout.warm_up(collector, executor, &mut self.action_random)?;
        }

        let episodes_are_new = collector.prepare()?;
        rollout.collect(collector, executor, &mut self.action_random)?;
        if let Some(scaler) = &mut self.scaler {
            if episodes_are_new {
                scaler.forget_episodes();
            }
            scaler.scale(&mut rollout.rewards, &rollout.outcomes, rollout.shape.copies);
        }

        self.estimate_advantages(executor);
        self.update.improve(executor, &mut self.minibatches, clock)?;
        collector.statistics.publish(executor);
        Ok(())
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.update.report(executor, metrics);
        metrics.set("train/explained_variance", self.explained_variance);
    }

    fn host_bytes(&self) -> u128 {
        // A reward, an outcome, two values, an advantage, a return and a place in the order.
        25 * self.samples.rollout.shape.rows() as u128
    }

    fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_streams("action_stream", std::slice::from_ref(&self.action_random));
        state.put_streams("minibatch_stream", std::slice::from_ref(&self.minibatches.random));
        if let Some(scaler) = &self.scaler {
            state.put_child("reward_scaler", scaler.save());
        }
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.scaler.as_mut().map_or(Ok(()), |scaler| scaler.restore(&state.child("reward_scaler")))
    }

    fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.fill_streams("action_stream", std::slice::from_mut(&mut self.action_random))?;
        state.fill_streams("minibatch_stream", std::slice::from_mut(&mut self.minibatches.random))
    }
}
