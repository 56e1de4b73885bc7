//! A minibatch from replay, as the columns that an update's programs read.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{
    Blueprint, Column, Element, Executor, Op, Outputs, Program, Rows, Tensor, Values,
};
use rollick_state::Random;

use super::input_columns::InputColumns;
use crate::algorithm::off_policy::{Next, NextValue, ReplayBatch, Transitions, Update};
use crate::experience::{Minibatch, ReplayShape};
use crate::network::{Encoded, Inputs, ObservationColumns, OffPolicyNetwork, Weights};

pub struct BatchColumns {
    pub minibatch: Minibatch,
    pub sequences: usize,
    /// The input rows.
    pub rows: usize,
    /// The steps in a sequence that is bootstrapped from.
    pub target_length: usize,
    pub inputs: InputColumns,
    /// With priorities: each sample's weight, and its error.
    pub priorities: Option<(Column, Column)>,
    network: Arc<dyn OffPolicyNetwork>,
    sequence_length: usize,
    /// The observation that each transition bootstraps from, in its own row.
    next: ObservationColumns,
    noise: Column,
    rewards: Column,
    discounts: Column,
    /// Whether any program reads the next observations, and the noise.
    reads_next: bool,
    reads_noise: bool,
    buffer: Vec<f32>,
}

impl BatchColumns {
    pub fn declare(
        blueprint: &mut Blueprint,
        network: Arc<dyn OffPolicyNetwork>,
        shape: &ReplayShape,
        sequences: usize,
        state_widths: &[usize],
    ) -> Self {
        let (actor, rows) = (network.actor(), shape.input_rows(sequences));
        let inputs = InputColumns::declare(blueprint, actor, shape, state_widths, rows);
        let (space, target_length) = (&actor.preprocessor.input, shape.target_length());
        let next = ObservationColumns::declare(
            blueprint,
            space,
            shape.mask_width,
            sequences * target_length,
        );
        let mut column = |dims: &[usize]| blueprint.column(Element::F32, dims, rows);

        Self {
            minibatch: Minibatch::default(),
            sequence_length: shape.sequence_length,
            noise: column(&[shape.action_width]),
            rewards: column(&[]),
            discounts: column(&[]),
            priorities: shape.priority_exponent.map(|_| (column(&[]), column(&[]))),
            reads_next: false,
            reads_noise: false,
            buffer: Vec::new(),
            sequences,
            rows,
            target_length,
            inputs,
            network,
            next,
        }
    }

    /// Traces a program over the transitions.
    pub fn program(
        &self,
        blueprint: &mut Blueprint,
        trace: impl FnOnce(&mut Outputs<'_>, &Inputs),
    ) -> Program {
        blueprint.sequence_program(self.sequences, self.sequence_length, |outputs| {
            trace(outputs, &self.inputs.read());
        })
    }

    /// Makes [`BatchColumns::load`] fill the optional columns that this program reads.
    pub fn note_reads(&mut self, blueprint: &Blueprint, program: Program) {
        let reads = |&own: &Column| {
            blueprint.graph(program).nodes.iter().any(|node| node.op == Op::Column(own))
        };
        self.reads_next |= self.next.leaves.iter().chain(&self.next.masks).any(reads);
        self.reads_noise |= reads(&self.noise);
    }

    pub fn encoded(&self) -> Encoded {
        self.network.actor().preprocessor.encode(&self.inputs.read())
    }

    /// Traces the Bellman target. `value` answers its question about the next observations.
    pub fn trace_target(&self, update: &Update<'_>, value: NextValue<'_>) -> Tensor {
        let now = &self.encoded();
        let (action, noise) = (self.inputs.actions.read(), self.noise.read());
        let (reward, discount) = (self.reward(), self.discount());
        let next = Next { inputs: &self.next(now), value: &mut |function| value(function) };
        (update.bellman_target)(Transitions { now, action, reward, discount, next, noise })
    }

    /// The next observations, with what the network remembers as it meets each.
    pub fn next(&self, now: &Encoded) -> Encoded {
        let states = self.network.states_after(now, self.inputs.actions.read(), Weights::Clean);
        self.network.actor().preprocessor.encode(&self.next.following(now, states))
    }

    /// What a loss sees.
    pub fn replay_batch<'a>(
        &self,
        [now, next]: [&'a Encoded; 2],
        target: Tensor,
    ) -> ReplayBatch<'a> {
        ReplayBatch {
            now,
            next,
            target,
            action: self.inputs.actions.read(),
            noise: self.noise.read(),
            weights: self.priorities.map(|(weights, _)| weights.read()),
            errors: None.into(),
        }
    }

    pub fn reward(&self) -> Tensor {
        self.rewards.read()
    }

    pub fn discount(&self) -> Tensor {
        self.discounts.read()
    }

    /// Hands the executor a newly sampled minibatch, with noise from `random`.
    pub fn load(&mut self, executor: &mut dyn Executor, random: &mut Random) {
        let Minibatch { observations, rows, bootstrap_rows, .. } = &self.minibatch;
        self.inputs.write(executor, &self.minibatch);
        executor.write_rows(self.rewards, 0, Values::F32(&self.minibatch.rewards));
        executor.write_rows(self.discounts, 0, Values::F32(&self.minibatch.discounts));
        if let Some((weights, _)) = self.priorities {
            executor.write_rows(weights, 0, Values::F32(&self.minibatch.weights));
        }

        if self.reads_next {
            let source = |row: u32| bootstrap_rows.get(row as usize).map(|&own| own as usize);
            let follows = |&a: &u32, &b: &u32| {
                a.checked_add(1) == Some(b) && source(a).map(|own| own + 1) == source(b)
            };
            for run in rows.chunk_by(follows) {
                let Some(first) = source(run[0]) else { continue };
                self.next.write(executor, run[0] as usize, observations, first..first + run.len());
            }
        }
        if self.reads_noise {
            self.buffer.resize(self.minibatch.actions.len(), 0.0);
            self.buffer.fill_with(|| random.sample(StandardNormal));
            executor.write_rows(self.noise, 0, Values::F32(&self.buffer));
        }
    }

    pub fn run(&self, executor: &mut dyn Executor, program: Program) {
        executor.run(program, Rows::Indices(&self.minibatch.rows));
    }

    /// The minibatch, and a column's number at each input row.
    pub fn read(&mut self, executor: &dyn Executor, column: Column) -> (&Minibatch, &[f32]) {
        self.buffer.resize(self.rows, 0.0);
        executor.read_rows(column, 0, &mut self.buffer);
        (&self.minibatch, &self.buffer)
    }
}
