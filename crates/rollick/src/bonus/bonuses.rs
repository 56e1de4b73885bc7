//! All of a run's bonuses, as a training loop drives them. With none, every call does nothing.

use rollick_env::{Batch, Outcome, Spaces, Step};
use rollick_graph::{Executor, Group, Tensor};
use rollick_state::{State, StateError};

use super::active::ActiveBonus;
use super::config::BonusConfig;
use super::history::History;
use super::setup::Setup;
use super::{Tools, Transition};
use crate::Result;
use crate::context::Context;
use crate::experience::Moments;
use crate::log::{Histogram, Metrics};
use crate::network::{Builder, Preprocessor};

/// How a loop meets its bonuses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopKind {
    /// After each rollout, which has this many rows.
    Rollouts { rows: usize, takes_joint_loss: bool },
    /// After each step, and for each sample of replay.
    Replay,
}

pub struct Bonuses {
    active: Vec<ActiveBonus>,
    kind: LoopKind,
    task_weight: f32,
    history: History,
    task_rewards: Moments,
}

impl Bonuses {
    pub fn declare(
        builder: &mut Builder<'_>,
        config: &BonusConfig,
        context: Context<'_>,
        preprocessor: &Preprocessor,
        kind: LoopKind,
    ) -> Result<Self> {
        let (copies, mut active) = (context.env.copies(), Vec::new());
        let (rows_at_once, joint_rows) = match kind {
            LoopKind::Rollouts { rows, takes_joint_loss } => {
                (rows, takes_joint_loss.then_some(rows))
            }
            LoopKind::Replay => (copies, None),
        };

        for (table, method) in config.methods() {
            let bonus = builder.scoped(&table, |builder| {
                let spaces = &preprocessor.spaces;
                method.declare(&mut Setup { builder, table: &table, context, spaces, joint_rows })
            })?;
            active.push(ActiveBonus::new(table, method.common_settings(), bonus, context.seed));
        }

        let needs = |active: &ActiveBonus| {
            active.settings.buffer_size.max(active.settings.every_steps + rows_at_once)
        };
        let spaces =
            Spaces { observation: preprocessor.input.clone(), ..preprocessor.spaces.clone() };
        Ok(Self {
            history: History::new(&spaces, copies, active.iter().map(needs).max().unwrap_or(0)),
            task_weight: config.task_weight as f32,
            task_rewards: Moments::new(1),
            active,
            kind,
        })
    }

    /// Notes what the copies see and do, just before they step.
    pub fn before_step(&mut self, observations: &Batch, actions: &[f32]) {
        if !self.active.is_empty() {
            self.history.open(observations, actions);
        }
    }

    pub fn after_step(&mut self, step: &Step) {
        if !self.active.is_empty() {
            self.history.close(step);
        }
    }

    pub fn forget_episodes(&mut self) {
        self.history.cut_episodes();
        self.active.iter_mut().for_each(|active| active.bonus.forget_episodes());
    }

    /// Scores the latest rows, and turns their task rewards into the rewards to keep. Those lack
    /// what is paid on sampling, and what has a critic of its own.
    pub fn assess(&mut self, executor: &mut dyn Executor, rewards: &mut [f32]) -> Result<()> {
        if self.active.is_empty() {
            return Ok(());
        }
        for reward in of_transitions(&self.history, rewards) {
            self.task_rewards.add(&[*reward]);
            *reward *= self.task_weight;
        }

        let transitions = self.history.transitions(rewards.len());
        for active in &mut self.active {
            active.assess(executor, &transitions)?;
            if !active.settings.has_critic && !is_rescored(active, self.kind) {
                add(of_transitions(&self.history, rewards), active);
            }
        }
        Ok(())
    }

    /// Each bonus that has a critic of its own, as its table's key and its discount.
    pub fn streams(&self) -> impl Iterator<Item = (&str, f64)> {
        let apart = self.active.iter().filter(|active| active.settings.has_critic);
        apart.map(|active| (active.table.as_str(), active.settings.gamma))
    }

    /// Adds what one of [`Bonuses::streams`] paid for the rows that were assessed last, and says
    /// whether that was anything.
    pub fn add_stream(&self, table: &str, rewards: &mut [f32]) -> bool {
        let active = self.active.iter().find(|active| active.table == table).expect("a bonus");
        add(of_transitions(&self.history, rewards), active);
        active.rewards.iter().any(|&earned| earned != 0.0)
    }

    pub fn any_is_rescored(&self) -> bool {
        self.active.iter().any(|active| is_rescored(active, self.kind))
    }

    /// Adds what the rows that were assessed last would be paid if they were sampled now.
    pub fn add_replay_bonuses(&self, rewards: &mut [f32]) {
        let rescored = self.active.iter().filter(|active| is_rescored(active, self.kind));
        rescored.for_each(|active| add(of_transitions(&self.history, rewards), active));
    }

    /// Adds what sampled transitions are paid now.
    pub fn rescore(
        &mut self,
        executor: &mut dyn Executor,
        transitions: &[Transition<'_>],
        rewards: &mut [f32],
    ) -> Result<()> {
        for active in self.active.iter_mut().filter(|active| is_rescored(active, self.kind)) {
            active.rescore(executor, transitions)?;
            add(rewards.iter_mut(), active);
        }
        Ok(())
    }

    /// Lets each bonus learn, if that is due.
    pub fn learn(&mut self, executor: &mut dyn Executor) -> Result<()> {
        self.active.iter_mut().try_for_each(|active| active.update_if_due(executor, &self.history))
    }

    pub fn joint_weights(&self) -> impl Iterator<Item = Group> {
        self.active.iter().flat_map(|active| active.bonus.joint_weights())
    }

    /// Traces a policy's loss with the losses that are trained beside it.
    pub fn with_joint_losses(&self, loss: Tensor) -> Tensor {
        let terms = self.active.iter().filter_map(|active| active.bonus.joint_loss());
        terms.fold(loss, |sum, term| sum + term)
    }

    /// Readies the joint losses for the rollout that was assessed last.
    pub fn stage(&mut self, executor: &mut dyn Executor) {
        let LoopKind::Rollouts { rows, .. } = self.kind else { return };
        for ActiveBonus { bonus, random, .. } in &mut self.active {
            if !bonus.joint_weights().is_empty() {
                let rollout: Vec<_> = self.history.latest(rows).collect();
                bonus.stage(&mut Tools { executor, random }, &rollout);
            }
        }
    }

    /// Starts an iteration's statistics.
    pub fn clear(&mut self) {
        let moments = self.active.iter_mut().flat_map(|active| &mut active.moments);
        moments.chain([&mut self.task_rewards]).for_each(Moments::clear);
    }

    pub fn report(&self, metrics: &mut Metrics) {
        metrics.set("bonus/task_reward", self.task_rewards.mean().unwrap_or(f64::NAN));
        self.active.iter().for_each(|active| active.report(metrics));
    }

    pub fn histograms(&self) -> impl Iterator<Item = Histogram> {
        self.active.iter().flat_map(|active| {
            let histograms =
                active.bonus.histograms().into_iter().chain([("rewards", &*active.rewards)]);
            histograms.filter_map(|(name, values)| {
                Histogram::of(&active.metric(name), values.iter().copied())
            })
        })
    }

    pub fn host_bytes(&self) -> u128 {
        let own = self.active.iter().map(|active| active.bonus.host_bytes());
        own.reduce(|sum, bytes| sum + bytes).map_or(0, |own| own + self.history.planned_bytes())
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        if !self.active.is_empty() {
            state.put_child("history", self.history.save());
        }
        self.active.iter().for_each(|active| state.put_child(&active.table, active.save()));
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        if !self.active.is_empty() {
            self.history.restore(&state.child("history"))?;
        }
        self.active.iter_mut().try_for_each(|active| active.restore(&state.child(&active.table)))
    }

    pub fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.active.iter_mut().try_for_each(|ActiveBonus { table, random, .. }| {
            state.child(table).fill_stream("stream", random)
        })
    }
}

fn is_rescored(active: &ActiveBonus, kind: LoopKind) -> bool {
    kind == LoopKind::Replay && !active.bonus.is_episodic()
}

/// Of a number for each of the latest rows, the ones where a copy was not idle.
fn of_transitions<'a>(history: &History, rows: &'a mut [f32]) -> impl Iterator<Item = &'a mut f32> {
    let numbers = history.latest(rows.len()).zip(rows);
    numbers.filter(|(row, _)| row.outcome != Outcome::Idle).map(|(_, number)| number)
}

fn add<'a>(rewards: impl Iterator<Item = &'a mut f32>, active: &ActiveBonus) {
    rewards.zip(&active.rewards).for_each(|(reward, earned)| *reward += earned);
}
