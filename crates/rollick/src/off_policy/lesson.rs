//! A minibatch from replay, as the columns that an update's programs read.

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{Blueprint, Column, Element, Executor, Outputs, Program, Rows, Tensor, Values};
use rollick_state::{Random, stream};

use super::input_columns::InputColumns;
use crate::experience::{Minibatch, ReplayShape};
use crate::learning::valid;
use crate::network::{Actor, Encoded, OffPolicyNetwork};
use crate::regularizer::{Penalties, Regularizers, Stage};

pub struct Lesson {
    pub minibatch: Minibatch,
    /// For the noise of an update.
    pub random: Random,
    /// The gradient steps so far, with this one.
    pub number: u64,
    pub sequences: usize,
    pub regularizers: Regularizers,
    /// The steps in a sequence that is trained on, and in one that is bootstrapped from.
    lengths: [usize; 2],
    inputs: InputColumns,
    normal: Column,
    next_values: Column,
    targets: Column,
    /// With priorities: each sample's weight, and its error.
    priorities: Option<(Column, Column)>,
    buffers: [Vec<f32>; 2],
}

impl Lesson {
    pub fn declare(
        blueprint: &mut Blueprint,
        actor: &Actor,
        shape: &ReplayShape,
        sequences: usize,
        mut regularizers: Regularizers,
        seed: u64,
    ) -> Self {
        let (rows, state_widths) = (shape.input_rows(sequences), regularizers.state_widths());
        let inputs = InputColumns::declare(blueprint, actor, shape, &state_widths, rows);
        let mut column = |dims: &[usize]| blueprint.column(Element::F32, dims, rows);
        let (normal, next_values, targets) =
            (column(&[shape.action_width]), column(&[]), column(&[]));
        let priorities = shape.priority_exponent.map(|_| (column(&[]), column(&[])));
        regularizers.attach(blueprint, &|| inputs.read(), &[targets]);

        Self {
            minibatch: Minibatch::default(),
            random: stream(seed, "updates"),
            number: 0,
            sequences,
            regularizers,
            lengths: [shape.sequence_length, shape.target_length()],
            inputs,
            normal,
            next_values,
            targets,
            priorities,
            buffers: Default::default(),
        }
    }

    /// Traces a program over the transitions.
    pub fn program(
        &self,
        blueprint: &mut Blueprint,
        _: &Actor,
        trace: impl FnOnce(&mut Outputs<'_>, &Encoded),
    ) -> Program {
        blueprint.sequence_program(self.sequences, self.lengths[0], |outputs| {
            trace(outputs, &self.regularizers.encode(&self.inputs.read(), Stage::Training));
        })
    }

    /// Traces the value of an observation that a target bootstraps from, for [`Lesson::aim`].
    pub fn bootstrap(
        &self,
        blueprint: &mut Blueprint,
        actor: &Actor,
        value: impl FnOnce(&Encoded) -> Tensor,
    ) -> Program {
        blueprint.sequence_program(self.sequences, self.lengths[1], |outputs| {
            outputs.store(self.next_values, value(&actor.preprocessor.encode(&self.inputs.read())));
        })
    }

    /// The raw actions that were taken, before any clipping.
    pub fn actions(&self) -> Tensor {
        self.inputs.actions.read()
    }

    /// A unit normal for each number of an action, after [`Lesson::draw_normal`].
    pub fn normal(&self) -> Tensor {
        self.normal.read()
    }

    /// The mean of `loss` over the errors of each estimate, summed. The errors set the priorities.
    pub fn regression(
        &self,
        outputs: &mut Outputs<'_>,
        estimates: &[Tensor],
        loss: fn(Tensor) -> Tensor,
    ) -> Tensor {
        if let Some((_, errors)) = self.priorities {
            outputs.store(errors, self.total(estimates, Tensor::abs) / estimates.len() as f32);
        }
        self.weighted_mean(self.total(estimates, loss))
    }

    /// Blends a [`Lesson::regression`] with the same on any passes that have noise in them.
    pub fn with_noise(
        &self,
        _: &Actor,
        plain: Tensor,
        estimate: impl Fn(&Encoded) -> Tensor,
        loss: fn(Tensor) -> Tensor,
    ) -> Tensor {
        let Some((share, passes)) = self.regularizers.noisy_passes(&self.inputs.read()) else {
            return plain;
        };
        let estimates: Vec<_> = passes.iter().map(|pass| estimate(pass)).collect();
        let noisy = self.weighted_mean(self.total(&estimates, loss)) / passes.len() as f32;
        (1.0 - share) * plain + share * noisy
    }

    /// What the regularisers charge the network for these transitions.
    pub fn penalties(&self, network: &dyn OffPolicyNetwork) -> Penalties {
        self.regularizers.penalties(&self.inputs.read(), &|pass| network.output(pass))
    }

    /// Hands the executor a newly sampled minibatch.
    pub fn load(&mut self, executor: &mut dyn Executor) {
        self.inputs.write(executor, &self.minibatch);
        if let Some((weights, _)) = self.priorities {
            executor.write_rows(weights, 0, Values::F32(&self.minibatch.weights));
        }
    }

    pub fn draw_normal(&mut self, executor: &mut dyn Executor) {
        let normal = &mut self.buffers[0];
        normal.resize(self.minibatch.actions.len(), 0.0);
        normal.fill_with(|| self.random.sample(StandardNormal));
        executor.write_rows(self.normal, 0, Values::F32(normal));
    }

    /// Sets each transition's target to its rewards plus the discounted value that follows them.
    pub fn aim(&mut self, executor: &mut dyn Executor, bootstrap: Program) {
        let (batch, [values, targets]) = (&self.minibatch, &mut self.buffers);
        values.resize(batch.rewards.len(), 0.0);
        targets.resize(batch.rewards.len(), 0.0);
        executor.run(bootstrap, Rows::Indices(&batch.target_rows));
        executor.read_rows(self.next_values, 0, values);

        for row in valid(&batch.rows) {
            let (reward, discount) = (batch.rewards[row], batch.discounts[row]);
            let later = if discount > 0.0 {
                discount * values[batch.bootstrap_rows[row] as usize]
            } else {
                0.0
            };
            targets[row] = reward + later;
        }
        executor.write_rows(self.targets, 0, Values::F32(targets));
        self.regularizers.begin_round(executor);
        self.regularizers.before_learning(executor, &batch.rows);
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

    fn total(&self, estimates: &[Tensor], measure: fn(Tensor) -> Tensor) -> Tensor {
        let target = self.regularizers.target(self.targets);
        let each = estimates.iter().map(|&estimate| measure(estimate - target));
        each.reduce(|sum, term| sum + term).expect("an estimate")
    }

    fn weighted_mean(&self, losses: Tensor) -> Tensor {
        self.priorities.map_or(losses, |(weights, _)| weights.read() * losses).batch_mean()
    }
}
