//! All of a run's bonuses, as a training loop drives them. With none, every call does nothing.

use rollick_env::{Batch, Outcome, Spaces, Step};
use rollick_graph::{Executor, Group, Tensor};
use rollick_state::{State, StateError};

use super::history::History;
use super::payer::Payer;
use super::{Setup, Tools, Transition};
use crate::experience::Moments;
use crate::network::{Builder, Senses};
use crate::run::Histogram;
use crate::{Config, Metrics, Result};

/// How a loop meets its bonuses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// After each rollout, which has this many rows.
    Rollouts { rows: usize, takes_joint_loss: bool },
    /// After each step, and for each sample of replay.
    Replay,
}

pub struct Bonuses {
    payers: Vec<Payer>,
    pace: Pace,
    task_weight: f32,
    history: History,
    task_rewards: Moments,
}

impl Bonuses {
    pub fn declare(
        builder: &mut Builder<'_>,
        config: &Config,
        senses: &Senses,
        pace: Pace,
    ) -> Result<Self> {
        let (copies, mut payers) = (config.env.n_envs, Vec::new());
        let (rows_at_once, joint_rows) = match pace {
            Pace::Rollouts { rows, takes_joint_loss } => (rows, takes_joint_loss.then_some(rows)),
            Pace::Replay => (copies, None),
        };

        for (table, method) in config.bonus.methods() {
            let bonus = builder.apart(&table, |builder| {
                let spaces = &senses.spaces;
                method.declare(&mut Setup { builder, table: &table, config, spaces, joint_rows })
            })?;
            payers.push(Payer::new(table, method.terms(), bonus, config.seed));
        }

        let needs =
            |payer: &Payer| payer.terms.buffer_size.max(payer.terms.every_steps + rows_at_once);
        let spaces = Spaces { observation: senses.input.clone(), ..senses.spaces.clone() };
        Ok(Self {
            history: History::new(&spaces, copies, payers.iter().map(needs).max().unwrap_or(0)),
            task_weight: config.bonus.task_weight as f32,
            task_rewards: Moments::new(1),
            payers,
            pace,
        })
    }

    /// Notes what the copies see and do, just before they step.
    pub fn before_step(&mut self, observations: &Batch, actions: &[f32]) {
        if !self.payers.is_empty() {
            self.history.open(observations, actions);
        }
    }

    pub fn after_step(&mut self, step: &Step) {
        if !self.payers.is_empty() {
            self.history.close(step);
        }
    }

    pub fn forget_episodes(&mut self) {
        self.history.cut_episodes();
        self.payers.iter_mut().for_each(|payer| payer.bonus.forget_episodes());
    }

    /// Scores the latest rows, and turns their task rewards into the rewards to keep. Those lack
    /// what is paid on sampling, and what has a critic of its own.
    pub fn assess(&mut self, executor: &mut dyn Executor, rewards: &mut [f32]) -> Result<()> {
        if self.payers.is_empty() {
            return Ok(());
        }
        for reward in of_transitions(&self.history, rewards) {
            self.task_rewards.add(&[*reward]);
            *reward *= self.task_weight;
        }

        let transitions = self.history.transitions(rewards.len());
        for payer in &mut self.payers {
            payer.assess(executor, &transitions)?;
            if !payer.terms.has_critic && !pays_on_sampling(payer, self.pace) {
                add(of_transitions(&self.history, rewards), payer);
            }
        }
        Ok(())
    }

    /// Each bonus that has a critic of its own, as its table's key and its discount.
    pub fn streams(&self) -> impl Iterator<Item = (&str, f64)> {
        let apart = self.payers.iter().filter(|payer| payer.terms.has_critic);
        apart.map(|payer| (payer.table.as_str(), payer.terms.gamma))
    }

    /// Adds what one of [`Bonuses::streams`] paid for the rows that were assessed last, and says
    /// whether that was anything.
    pub fn add_stream(&self, table: &str, rewards: &mut [f32]) -> bool {
        let payer = self.payers.iter().find(|payer| payer.table == table).expect("a bonus");
        add(of_transitions(&self.history, rewards), payer);
        payer.payments.iter().any(|&payment| payment != 0.0)
    }

    pub fn any_pays_on_sampling(&self) -> bool {
        self.payers.iter().any(|payer| pays_on_sampling(payer, self.pace))
    }

    /// Adds what the rows that were assessed last would be paid if they were sampled now.
    pub fn add_promised(&self, rewards: &mut [f32]) {
        let payers = self.payers.iter().filter(|payer| pays_on_sampling(payer, self.pace));
        payers.for_each(|payer| add(of_transitions(&self.history, rewards), payer));
    }

    /// Adds what sampled transitions are paid now.
    pub fn reassess(
        &mut self,
        executor: &mut dyn Executor,
        transitions: &[Transition<'_>],
        rewards: &mut [f32],
    ) -> Result<()> {
        for payer in self.payers.iter_mut().filter(|payer| pays_on_sampling(payer, self.pace)) {
            payer.reassess(executor, transitions)?;
            add(rewards.iter_mut(), payer);
        }
        Ok(())
    }

    /// Holds the lessons that are due.
    pub fn learn(&mut self, executor: &mut dyn Executor) -> Result<()> {
        self.payers.iter_mut().try_for_each(|payer| payer.teach(executor, &self.history))
    }

    pub fn joint_weights(&self) -> impl Iterator<Item = Group> {
        self.payers.iter().flat_map(|payer| payer.bonus.joint_weights())
    }

    /// Traces a policy's loss with the losses that are trained beside it.
    pub fn with_joint_losses(&self, loss: Tensor) -> Tensor {
        let terms = self.payers.iter().filter_map(|payer| payer.bonus.joint_loss());
        terms.fold(loss, |sum, term| sum + term)
    }

    /// Readies the joint losses for the rollout that was assessed last.
    pub fn stage(&mut self, executor: &mut dyn Executor) {
        let Pace::Rollouts { rows, .. } = self.pace else { return };
        for Payer { bonus, random, .. } in &mut self.payers {
            if !bonus.joint_weights().is_empty() {
                let rollout: Vec<_> = self.history.latest(rows).collect();
                bonus.stage(&mut Tools { executor, random }, &rollout);
            }
        }
    }

    /// Starts an iteration's statistics.
    pub fn clear(&mut self) {
        let tallies = self.payers.iter_mut().flat_map(|payer| &mut payer.tallies);
        tallies.chain([&mut self.task_rewards]).for_each(Moments::clear);
    }

    pub fn report(&self, metrics: &mut Metrics) {
        metrics.set("bonus/task_reward", self.task_rewards.mean().unwrap_or(f64::NAN));
        self.payers.iter().for_each(|payer| payer.report(metrics));
    }

    pub fn histograms(&self) -> impl Iterator<Item = Histogram> {
        self.payers.iter().flat_map(|payer| {
            let spreads = payer.bonus.spreads().into_iter().chain([("rewards", &*payer.payments)]);
            spreads.filter_map(|(name, values)| {
                Histogram::of(&payer.metric(name), values.iter().copied())
            })
        })
    }

    pub fn host_bytes(&self) -> u128 {
        let own = self.payers.iter().map(|payer| payer.bonus.host_bytes());
        own.reduce(|sum, bytes| sum + bytes).map_or(0, |own| own + self.history.planned_bytes())
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        if !self.payers.is_empty() {
            state.put_child("history", self.history.save());
        }
        self.payers.iter().for_each(|payer| state.put_child(&payer.table, payer.save()));
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        if !self.payers.is_empty() {
            self.history.restore(&state.child("history"))?;
        }
        self.payers.iter_mut().try_for_each(|payer| payer.restore(&state.child(&payer.table)))
    }

    pub fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.payers.iter_mut().try_for_each(|Payer { table, random, .. }| {
            state.child(table).fill_stream("stream", random)
        })
    }
}

fn pays_on_sampling(payer: &Payer, pace: Pace) -> bool {
    pace == Pace::Replay && !payer.bonus.is_episodic()
}

/// Of a number for each of the latest rows, the ones where a copy was not idle.
fn of_transitions<'a>(history: &History, rows: &'a mut [f32]) -> impl Iterator<Item = &'a mut f32> {
    let numbers = history.latest(rows.len()).zip(rows);
    numbers.filter(|(row, _)| row.outcome != Outcome::Idle).map(|(_, number)| number)
}

fn add<'a>(rewards: impl Iterator<Item = &'a mut f32>, payer: &Payer) {
    rewards.zip(&payer.payments).for_each(|(reward, payment)| *reward += payment);
}
