//! From the environment's rewards to the ones that replay keeps, and on to the ones that are learned.

use rollick_env::Outcome;
use rollick_graph::{Column, Element, Executor, Values};
use rollick_state::{State, StateError};

use crate::Result;
use crate::algorithm::off_policy::OffPolicySettings;
use crate::bonus::{Bonuses, LoopKind, Transition};
use crate::experience::{Minibatch, Replay, RewardShaping, Stretch, Unrolled};
use crate::learning::RowProgram;
use crate::network::{Actor, Builder};
use crate::train::Plan;

/// The raw actions that are converted at once.
const ROWS: usize = 256;

/// Replay keeps rewards unscaled, so a scale that changes applies to all alike.
pub struct Rewards {
    pub bonuses: Bonuses,
    /// What replay is to keep of the latest step.
    pub kept: Vec<f32>,
    pub shaping: RewardShaping,
    scale: f32,
    /// Present if a bonus is paid on sampling.
    rescoring: Option<Rescoring>,
    buffer: Vec<f32>,
}

struct Rescoring {
    unrolled: Unrolled,
    raw_actions: Column,
    env_actions: (RowProgram, Vec<f32>),
}

impl Rewards {
    pub fn declare(
        builder: &mut Builder<'_>,
        Plan { context, bonus, .. }: Plan<'_>,
        settings: &OffPolicySettings,
        actor: &Actor,
    ) -> Result<Self> {
        let bonuses =
            Bonuses::declare(builder, bonus, context, &actor.preprocessor, LoopKind::Replay)?;
        let rescoring = bonuses.any_is_rescored().then(|| {
            let width = actor.range.width();
            let raw_actions = builder.blueprint.column(Element::F32, &[width], ROWS);
            let convert = || actor.range.to_env(raw_actions.read());
            let env_actions =
                (RowProgram::declare(builder.blueprint, ROWS, width, convert), Vec::new());
            Rescoring { unrolled: Unrolled::default(), raw_actions, env_actions }
        });

        Ok(Self {
            kept: Vec::new(),
            shaping: RewardShaping::new(context.env, settings.gamma),
            scale: settings.reward_scale as f32,
            buffer: Vec::new(),
            bonuses,
            rescoring,
        })
    }

    pub fn forget_episodes(&mut self) {
        self.bonuses.forget_episodes();
        self.shaping.forget_episodes();
    }

    /// Takes in a step's rewards, once the bonuses have seen the step.
    pub fn earn(
        &mut self,
        executor: &mut dyn Executor,
        rewards: &[f64],
        outcomes: &[Outcome],
    ) -> Result<()> {
        self.kept.clear();
        self.kept.extend(rewards.iter().map(|&reward| reward as f32));
        self.shaping.sign(&mut self.kept);
        self.bonuses.assess(executor, &mut self.kept)?;

        if self.shaping.normalizes() {
            self.buffer.clone_from(&self.kept);
            self.bonuses.add_replay_bonuses(&mut self.buffer);
            self.shaping.observe(&self.buffer, outcomes, outcomes.len());
        }
        Ok(())
    }

    /// Makes the rewards of a new minibatch the ones to learn from.
    pub fn complete(
        &mut self,
        executor: &mut dyn Executor,
        replay: &Replay,
        batch: &mut Minibatch,
    ) -> Result<()> {
        self.rescoring.iter_mut().for_each(|each| replay.unroll(batch, &mut each.unrolled));
        self.finish(executor, &mut batch.rewards)
    }

    pub fn complete_stretch(
        &mut self,
        executor: &mut dyn Executor,
        replay: &Replay,
        stretch: &mut Stretch,
    ) -> Result<()> {
        self.rescoring
            .iter_mut()
            .for_each(|each| replay.unroll_stretch(stretch, &mut each.unrolled));
        self.finish(executor, &mut stretch.rewards)
    }

    pub fn save<'a>(&'a self, state: &mut State<'a>) {
        state.put_child("bonuses", self.bonuses.save());
        self.shaping.save(state);
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.bonuses.restore(&state.child("bonuses"))?;
        self.shaping.restore(state)
    }

    fn finish(&mut self, executor: &mut dyn Executor, rewards: &mut [f32]) -> Result<()> {
        if let Some(rescoring) = &mut self.rescoring {
            rescoring.convert_actions(executor);
            let transitions = rescoring.transitions();
            self.buffer.clear();
            self.buffer.resize(transitions.len(), 0.0);
            self.bonuses.rescore(executor, &transitions, &mut self.buffer)?;

            for (step, payment) in rescoring.unrolled.steps.iter().zip(&self.buffer) {
                let (row, discount) = step.credit;
                rewards[row] += discount * payment;
            }
        }
        self.shaping.normalize(rewards);
        rewards.iter_mut().for_each(|reward| *reward *= self.scale);
        Ok(())
    }
}

impl Rescoring {
    fn convert_actions(&mut self, executor: &mut dyn Executor) {
        let (width, (program, actions)) = (self.raw_actions.shape().size(), &mut self.env_actions);
        let raw: Vec<_> =
            self.unrolled.table.actions.chunks(width).take(self.unrolled.steps.len()).collect();
        actions.resize(raw.len() * width, 0.0);
        program.map(executor, &raw, actions, |executor, raw| {
            executor.write_rows(self.raw_actions, 0, Values::F32(&raw.concat()));
        });
    }

    fn transitions(&self) -> Vec<Transition<'_>> {
        let Unrolled { table, steps } = &self.unrolled;
        let actions = self.env_actions.1.chunks(self.raw_actions.shape().size());
        let transitions =
            steps.iter().zip(actions).enumerate().map(|(row, (step, action))| Transition {
                copy: step.copy,
                observation: table.observations.view(row),
                action,
                reward: 0.0,
                next: table.observations.view(steps.len() + row),
                outcome: step.outcome,
            });
        transitions.collect()
    }
}
