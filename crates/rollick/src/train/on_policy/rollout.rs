//! A stretch of on-policy experience: its storage, and the acting that fills it.

use std::ops::Range;

use rollick_env::{Batch, Outcome, Step};
use rollick_graph::{Blueprint, Column, Element, Executor, Program, Rows, Tensor, Values};
use rollick_state::Random;

use crate::Result;
use crate::experience::{Collector, Conditions, Memories};
use crate::network::{Actions, ActorCritic, Inputs, Network, ObservationColumns, Prediction};
use crate::regularizer::{Regularizers, Stage};

/// The warm-up has at least this many samples, and this many steps of each copy.
const WARM_UP: (usize, usize) = (1_024, 32);

#[derive(Clone, Copy)]
pub struct RolloutShape {
    pub steps: usize,
    pub copies: usize,
    /// The steps of one copy that are trained on together.
    pub sequence_length: usize,
}

impl RolloutShape {
    pub fn rows(&self) -> usize {
        self.steps * self.copies
    }

    /// The nearest number of whole sequences to `rows` rows, from one to all.
    pub fn sequences_in(&self, rows: usize) -> usize {
        let (len, all) =
            (self.sequence_length, self.copies * self.steps.div_ceil(self.sequence_length));
        if rows >= self.rows() { all } else { ((rows + len / 2) / len).clamp(1, all) }
    }
}

/// Something more to keep for each row, from the network's prediction and the raw action.
pub type ExtraColumn<'a> = &'a dyn Fn(&Prediction<'_>, Tensor) -> Tensor;

pub struct RolloutPlan<'a> {
    pub shape: RolloutShape,
    /// The steps for which a draw of state-dependent noise lasts.
    pub noise_period: usize,
    pub keeps_successors: bool,
    pub extras: Vec<(Column, ExtraColumn<'a>)>,
    pub regularizers: &'a Regularizers,
    pub seed: u64,
}

/// What came of each row's action, for losses that read it.
pub struct Successors {
    /// At an ending, the episode's true last observation.
    pub observations: ObservationColumns,
    pub rewards: Column,
    pub terminated: Column,
}

/// Row `step × copies + copy` is one transition. Inputs and values go on for two more steps: one
/// for where the copies ended up, and one as room for episodes' last observations.
pub struct Rollout {
    pub shape: RolloutShape,
    pub memories: Memories,
    pub conditions: Conditions,
    /// Raw actions, before any clipping.
    pub actions: Column,
    pub log_probs: Column,
    pub value_column: Column,
    pub successors: Option<Successors>,

    /// The critic's value at each row, and where the copies ended up.
    pub values: Vec<f32>,
    pub rewards: Vec<f32>,
    pub outcomes: Vec<Outcome>,
    /// The value of the true last observation at rows that were truncated.
    pub final_values: Vec<f32>,

    steps_taken: usize,
    observations: ObservationColumns,
    /// 1 at an episode's first row.
    restarts: (Column, Vec<u8>),
    family: Actions,
    act: Program,
    evaluate: Program,
    /// Otherwise the critic runs once, on the whole rollout.
    values_while_acting: bool,
    noise: (Column, Vec<f32>),
    noise_period: usize,
    env_actions: (Column, Vec<f32>),
}

impl Rollout {
    pub fn declare(
        blueprint: &mut Blueprint,
        network: &ActorCritic,
        plan: RolloutPlan<'_>,
    ) -> Self {
        let RolloutPlan { shape, noise_period, keeps_successors, extras, regularizers, seed } =
            plan;
        let (rows, copies, family) = (shape.rows(), shape.copies, &network.actions);
        let (input_rows, flags) = (rows + 2 * copies, network.preprocessor.mask_width);

        let observations =
            ObservationColumns::declare(blueprint, &network.preprocessor.input, flags, input_rows);
        let memories =
            Memories::declare(blueprint, &regularizers.state_widths(), input_rows, copies);
        let conditions =
            Conditions::declare(blueprint, network.conditioning(), input_rows, copies, seed);
        let restarts = blueprint.column(Element::U8, &[], input_rows);
        let value_column = blueprint.column(Element::F32, &[], input_rows);
        let actions = blueprint.column(Element::F32, &[family.action_width()], rows);
        let log_probs = blueprint.column(Element::F32, &[], rows);
        let noise = blueprint.batch_column(Element::F32, &[family.noise_width()], copies);
        let env_actions = blueprint.batch_column(Element::F32, &[family.action_width()], copies);

        let successors = keeps_successors.then(|| Successors {
            observations: ObservationColumns::declare(
                blueprint,
                &network.preprocessor.input,
                flags,
                rows,
            ),
            rewards: blueprint.column(Element::F32, &[], rows),
            terminated: blueprint.column(Element::U8, &[], rows),
        });

        let values_while_acting = network.shares_work || !memories.is_empty();
        let inputs = || inputs(&observations, &memories, &conditions, restarts);
        let predict = |stage| network.predict(&regularizers.encode(&inputs(), stage));
        let act = blueprint.program(copies, |outputs| {
            let now = predict(Stage::Acting);
            let action = now.sample(noise.read());

            outputs.store(actions, action);
            outputs.store(log_probs, now.policy.log_prob(action));
            outputs.store(env_actions, family.to_env(action));
            let twins = regularizers
                .twin_states(&inputs(), Stage::Replaying, &|pass| network.predict(pass).output());
            memories.store(outputs, &[now.states.clone(), twins].concat());
            extras.iter().for_each(|(column, extra)| outputs.store(*column, extra(&now, action)));
            if values_while_acting {
                outputs.store(value_column, now.value);
            }
        });
        let evaluate = blueprint.program(rows + copies, |outputs| {
            outputs.store(value_column, predict(Stage::Replaying).value)
        });

        Self {
            shape,
            memories,
            conditions,
            actions,
            log_probs,
            value_column,
            successors,
            values: Vec::new(),
            rewards: Vec::new(),
            outcomes: Vec::new(),
            final_values: Vec::new(),
            steps_taken: 0,
            observations,
            restarts: (restarts, Vec::new()),
            family: family.clone(),
            act,
            evaluate,
            values_while_acting,
            noise: (noise, Vec::new()),
            noise_period,
            env_actions: (env_actions, Vec::new()),
        }
    }

    /// The rows that hold a transition, rather than a step that only restarted a copy.
    pub fn transitions(&self) -> impl Iterator<Item = u32> {
        let rows = (0..).zip(&self.outcomes);
        rows.filter(|(_, outcome)| **outcome != Outcome::Idle).map(|(row, _)| row)
    }

    /// What the network read at each row.
    pub fn inputs(&self) -> Inputs {
        inputs(&self.observations, &self.memories, &self.conditions, self.restarts.0)
    }

    /// Gives the observation statistics a start, with steps that count for nothing else.
    pub fn warm_up(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        random: &mut Random,
        regularizers: &mut Regularizers,
    ) -> Result<()> {
        collector.prepare()?;
        for step in 0..WARM_UP.0.div_ceil(self.shape.copies).max(WARM_UP.1) {
            regularizers.before_acting(executor, self.shape.copies);
            self.act_at(executor, step % self.shape.steps, collector.observations(), random);
            let step = collector.advance_uncounted(self.env_actions())?;
            self.follow_endings(&step.outcomes);
        }
        collector.statistics.publish(executor);
        collector.abandon_episodes();
        Ok(())
    }

    /// Starts anew, whatever has been collected.
    pub fn begin(&mut self) {
        let (rows, copies) = (self.shape.rows(), self.shape.copies);
        self.values.resize(rows + copies, 0.0);
        self.rewards.resize(rows, 0.0);
        self.outcomes.resize(rows, Outcome::Continued);
        self.final_values.resize(rows, 0.0);
        self.steps_taken = 0;
    }

    /// Samples each copy's next action.
    pub fn act(&mut self, executor: &mut dyn Executor, observations: &Batch, random: &mut Random) {
        self.act_at(executor, self.steps_taken, observations, random);
    }

    /// The latest actions, in the environment's units.
    pub fn env_actions(&self) -> &[f32] {
        &self.env_actions.1
    }

    pub fn raw_actions(&self, executor: &dyn Executor) -> Vec<f32> {
        let mut raw = vec![0.0; self.env_actions().len()];
        executor.read_rows(self.actions, self.steps_taken * self.shape.copies, &mut raw);
        raw
    }

    pub fn is_full(&self) -> bool {
        self.steps_taken == self.shape.steps
    }

    /// Values a full rollout, which has ended at these observations.
    pub fn finish(&mut self, executor: &mut dyn Executor, observations: &Batch) {
        let (rows, copies) = (self.shape.rows(), self.shape.copies);
        self.write_inputs(executor, rows, observations, 0..copies);
        let first_unvalued = if self.values_while_acting { rows } else { 0 };
        executor.run(self.evaluate, Rows::Range(first_unvalued..rows + copies));
        executor.read_rows(self.value_column, 0, &mut self.values);

        if self.shape.sequence_length > 1 {
            let (column, flags) = &mut self.restarts;
            flags.clear();
            flags.extend(
                self.outcomes.iter().map(|&outcome| u8::from(outcome != Outcome::Continued)),
            );
            executor.write_rows(*column, copies, Values::U8(flags));
        }
    }

    fn act_at(
        &mut self,
        executor: &mut dyn Executor,
        step: usize,
        observations: &Batch,
        random: &mut Random,
    ) {
        let (copies, first_row) = (self.shape.copies, step * self.shape.copies);
        let (column, noise) = &mut self.noise;
        noise.resize(copies * column.shape().size(), 0.0);
        self.family.draw_noise(random, noise, step.is_multiple_of(self.noise_period));
        executor.write_rows(*column, 0, Values::F32(noise));

        self.write_inputs(executor, first_row, observations, 0..copies);
        executor.run(self.act, Rows::Range(first_row..first_row + copies));
        self.memories.advance(executor);

        let (column, actions) = &mut self.env_actions;
        actions.resize(copies * column.shape().size(), 0.0);
        executor.read_rows(*column, 0, actions);
    }

    /// Keeps what came of the latest actions.
    pub fn record(&mut self, executor: &mut dyn Executor, step: &Step) {
        let (copies, first_row) = (self.shape.copies, self.steps_taken * self.shape.copies);
        self.steps_taken += 1;
        self.outcomes[first_row..][..copies].copy_from_slice(&step.outcomes);
        for (stored, &reward) in self.rewards[first_row..].iter_mut().zip(&step.rewards) {
            *stored = reward as f32;
        }

        if let Some(Successors { observations, terminated, .. }) = &mut self.successors {
            for (copy, &outcome) in step.outcomes.iter().enumerate() {
                let next =
                    if outcome.is_ending() { &step.final_observations } else { &step.observations };
                observations.write(executor, first_row + copy, next, copy..copy + 1);
                let flag = [u8::from(outcome == Outcome::Terminated)];
                executor.write_rows(*terminated, first_row + copy, Values::U8(&flag));
            }
        }

        // A truncated episode's last observation is valued with that episode's memory.
        let truncated = || (0..copies).filter(|&copy| step.outcomes[copy] == Outcome::Truncated);
        let first_spare = self.shape.rows() + copies;
        let spare_rows = first_spare..first_spare + truncated().count();
        if !spare_rows.is_empty() {
            for (row, copy) in spare_rows.clone().zip(truncated()) {
                self.write_inputs(executor, row, &step.final_observations, copy..copy + 1);
            }
            executor.run(self.evaluate, Rows::Range(spare_rows.clone()));
            for (row, copy) in spare_rows.zip(truncated()) {
                let value = &mut self.final_values[first_row + copy..][..1];
                executor.read_rows(self.value_column, row, value);
            }
        }
        self.follow_endings(&step.outcomes);
    }

    fn follow_endings(&mut self, outcomes: &[Outcome]) {
        self.memories.forget_ended(outcomes);
        self.conditions.follow(outcomes);
    }

    fn write_inputs(
        &mut self,
        executor: &mut dyn Executor,
        first_row: usize,
        observations: &Batch,
        copies: Range<usize>,
    ) {
        self.observations.write(executor, first_row, observations, copies.clone());
        self.conditions.write(executor, first_row, copies.clone());
        self.memories.write(executor, first_row, copies);
    }
}

fn inputs(
    observations: &ObservationColumns,
    memories: &Memories,
    conditions: &Conditions,
    restarts: Column,
) -> Inputs {
    let legal = observations.masks.map(Column::read);
    let plain = Inputs::new(observations.read(), legal, memories.read(), restarts.read());
    Inputs { condition: conditions.read(), ..plain }
}
