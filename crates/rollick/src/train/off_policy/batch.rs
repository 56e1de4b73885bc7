//! A minibatch from replay, as the columns that an update's programs read.

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{
    Blueprint, Column, Element, Executor, Op, Outputs, Program, Rows, Tensor, Values,
};
use rollick_state::Random;

use super::input_columns::InputColumns;
use crate::algorithm::off_policy::{Next, ReplayBatch, Transitions, Update};
use crate::experience::{Minibatch, ReplayShape};
use crate::learning::valid;
use crate::network::{Actor, Encoded, Inputs, ObservationColumns, Preprocessor};

pub struct BatchColumns {
    pub minibatch: Minibatch,
    pub sequences: usize,
    pub inputs: InputColumns,
    /// The observation that each transition bootstraps from, in its own row, if a loss reads that.
    pub next: Option<ObservationColumns>,
    preprocessor: Preprocessor,
    /// The steps in a sequence that is trained on, and in one that is bootstrapped from.
    lengths: [usize; 2],
    noise: Column,
    /// At the rows that are bootstrapped from.
    next_values: Column,
    /// Each transition's reward, its discount, and the value that follows it.
    returns: Column,
    /// With priorities: each sample's weight, and its error.
    pub priorities: Option<(Column, Column)>,
    buffers: [Vec<f32>; 2],
}

impl BatchColumns {
    pub fn declare(
        blueprint: &mut Blueprint,
        actor: &Actor,
        shape: &ReplayShape,
        sequences: usize,
        state_widths: &[usize],
    ) -> Self {
        let rows = shape.input_rows(sequences);
        let inputs = InputColumns::declare(blueprint, actor, shape, state_widths, rows);
        let mut column = |dims: &[usize]| blueprint.column(Element::F32, dims, rows);

        Self {
            minibatch: Minibatch::default(),
            sequences,
            inputs,
            next: None,
            preprocessor: actor.preprocessor.clone(),
            lengths: [shape.sequence_length, shape.target_length()],
            noise: column(&[shape.action_width]),
            next_values: column(&[]),
            returns: column(&[3]),
            priorities: shape.priority_exponent.map(|_| (column(&[]), column(&[]))),
            buffers: Default::default(),
        }
    }

    pub fn keep_next_observations(&mut self, blueprint: &mut Blueprint) {
        let (Preprocessor { input, mask_width, .. }, rows) =
            (&self.preprocessor, self.sequences * self.lengths[1]);
        self.next = Some(ObservationColumns::declare(blueprint, input, *mask_width, rows));
    }

    /// Traces a program over the transitions.
    pub fn program(
        &self,
        blueprint: &mut Blueprint,
        trace: impl FnOnce(&mut Outputs<'_>, &Inputs),
    ) -> Program {
        blueprint.sequence_program(self.sequences, self.lengths[0], |outputs| {
            trace(outputs, &self.inputs.read());
        })
    }

    /// Traces the part of the Bellman target that is on the next observations. Those are other rows
    /// than the transitions', so it is a program of its own, which [`BatchColumns::bootstrap`] runs.
    /// An update that does not bootstrap has none.
    pub fn next_values(&self, blueprint: &mut Blueprint, update: &Update<'_>) -> Option<Program> {
        let mut bootstraps = false;
        let program = blueprint.sequence_program(self.sequences, self.lengths[1], |outputs| {
            let next = self.preprocessor.encode(&self.inputs.read());
            (update.bellman_target)(self.transitions(
                &next,
                Next(&mut |value| {
                    let value = value(&next);
                    outputs.store(self.next_values, value);
                    bootstraps = true;
                    value
                }),
            ));
        });
        bootstraps.then_some(program)
    }

    /// Traces the rest of the Bellman target, in a program over the transitions.
    pub fn target(&self, update: &Update<'_>) -> Tensor {
        let now = self.preprocessor.encode(&self.inputs.read());
        let mut next_value = |_: &dyn Fn(&Encoded) -> Tensor| self.returns_part(2);
        (update.bellman_target)(self.transitions(&now, Next(&mut next_value))).stop_gradient()
    }

    /// What a loss sees.
    pub fn replay_batch<'a>(&self, now: &'a Encoded, target: Tensor) -> ReplayBatch<'a> {
        ReplayBatch {
            now,
            target,
            action: self.inputs.actions.read(),
            noise: self.noise.read(),
            weights: self.priorities.map(|(weights, _)| weights.read()),
            errors: None.into(),
        }
    }

    pub fn reward(&self) -> Tensor {
        self.returns_part(0)
    }

    pub fn discount(&self) -> Tensor {
        self.returns_part(1)
    }

    pub fn noise_is_read_by(&self, blueprint: &Blueprint, program: Program) -> bool {
        blueprint.graph(program).nodes.iter().any(|node| node.op == Op::Column(self.noise))
    }

    /// Hands the executor a newly sampled minibatch.
    pub fn load(&mut self, executor: &mut dyn Executor) {
        self.inputs.write(executor, &self.minibatch);
        if let Some(next) = &mut self.next {
            let Minibatch { observations, rows, bootstrap_rows, .. } = &self.minibatch;
            let source = |row: u32| bootstrap_rows.get(row as usize).map(|&own| own as usize);
            let follows = |&a: &u32, &b: &u32| {
                a.checked_add(1) == Some(b) && source(a).map(|own| own + 1) == source(b)
            };
            for run in rows.chunk_by(follows) {
                let Some(first) = source(run[0]) else { continue };
                next.write(executor, run[0] as usize, observations, first..first + run.len());
            }
        }
        if let Some((weights, _)) = self.priorities {
            executor.write_rows(weights, 0, Values::F32(&self.minibatch.weights));
        }
    }

    pub fn draw_noise(&mut self, executor: &mut dyn Executor, random: &mut Random) {
        let noise = &mut self.buffers[0];
        noise.resize(self.minibatch.actions.len(), 0.0);
        noise.fill_with(|| random.sample(StandardNormal));
        executor.write_rows(self.noise, 0, Values::F32(noise));
    }

    /// Values the next observations, and gives each transition the value that follows it.
    pub fn bootstrap(&mut self, executor: &mut dyn Executor, next_values: Option<Program>) {
        let (batch, [values, returns]) = (&self.minibatch, &mut self.buffers);
        values.resize(batch.rewards.len(), 0.0);
        returns.resize(3 * batch.rewards.len(), 0.0);
        if let Some(program) = next_values {
            executor.run(program, Rows::Indices(&batch.target_rows));
            executor.read_rows(self.next_values, 0, values);
        }

        for row in valid(&batch.rows) {
            let (reward, discount) = (batch.rewards[row], batch.discounts[row]);
            let value =
                if discount > 0.0 { values[batch.bootstrap_rows[row] as usize] } else { 0.0 };
            returns.as_chunks_mut().0[row] = [reward, discount, value];
        }
        executor.write_rows(self.returns, 0, Values::F32(returns));
    }

    pub fn run(&self, executor: &mut dyn Executor, program: Program) {
        executor.run(program, Rows::Indices(&self.minibatch.rows));
    }

    /// With priorities, the minibatch and the size of each row's last error.
    pub fn errors(&mut self, executor: &dyn Executor) -> Option<(&Minibatch, &[f32])> {
        let ((_, column), errors) = (self.priorities?, &mut self.buffers[0]);
        errors.resize(self.minibatch.rewards.len(), 0.0);
        executor.read_rows(column, 0, errors);
        Some((&self.minibatch, errors))
    }

    fn transitions<'a>(&self, now: &'a Encoded, next: Next<'a>) -> Transitions<'a> {
        let (action, noise) = (self.inputs.actions.read(), self.noise.read());
        Transitions { now, action, reward: self.reward(), discount: self.discount(), next, noise }
    }

    fn returns_part(&self, index: usize) -> Tensor {
        self.returns.read().slice(index, 1).reshape(&[])
    }
}
