//! Choosing each copy's action while training.

use rand::RngExt;
use rollick_env::Batch;
use rollick_graph::{Blueprint, Column, Element, Executor, Program, Rows, Values, Variable};
use rollick_state::Random;

use crate::experience::Memories;
use crate::network::{Inputs, ObservationColumns, OffPolicyNetwork, Weights};
use crate::regularizer::{Regularizers, Stage};

pub struct Acting {
    pub memories: Memories,
    /// The latest raw actions, and the same in the environment's units.
    pub raw: Vec<f32>,
    pub actions: Vec<f32>,
    copies: usize,
    program: Program,
    observations: ObservationColumns,
    noise: Column,
    /// Whether to take the actions from `uniform`.
    is_random: Variable,
    uniform: (Column, Vec<f32>),
    results: [Column; 2],
}

impl Acting {
    pub fn declare(
        blueprint: &mut Blueprint,
        network: &dyn OffPolicyNetwork,
        regularizers: &Regularizers,
        copies: usize,
    ) -> Self {
        let (actor, range) = (network.actor(), &network.actor().range);
        let observations = ObservationColumns::declare(
            blueprint,
            &actor.preprocessor.input,
            actor.preprocessor.mask_width,
            copies,
        );
        let memories = Memories::declare(blueprint, &regularizers.state_widths(), copies, copies);
        let [noise, uniform, raw, actions] =
            [actor.noise_width(), range.choices(), range.width(), range.width()]
                .map(|width| blueprint.column(Element::F32, &[width], copies));
        let is_random = blueprint.scratch(&[]);

        let program = blueprint.program(copies, |outputs| {
            let inputs = inputs(&observations, &memories, noise);
            let (now, legal) = (actor.preprocessor.encode(&inputs), inputs.legal);

            let chosen = network.act_noisily(&now, noise.read());
            let action = is_random.read().select(range.at_random(uniform.read(), legal), chosen);
            outputs.store(raw, action);
            outputs.store(actions, range.to_env(action));
            let twins =
                regularizers.twin_states(&inputs, Stage::Clean, &|pass| network.output(pass));
            memories.store(
                outputs,
                &[network.states_after(&now, action, Weights::Noisy), twins].concat(),
            );
        });

        Self {
            memories,
            raw: Vec::new(),
            actions: Vec::new(),
            copies,
            program,
            observations,
            noise,
            is_random,
            uniform: (uniform, Vec::new()),
            results: [raw, actions],
        }
    }

    /// What the network read as it last acted.
    pub fn inputs(&self) -> Inputs {
        inputs(&self.observations, &self.memories, self.noise)
    }

    /// Replaces a copy's discrete action by one in the environment's units.
    pub fn replace(&mut self, copy: usize, action: f32) {
        self.raw[copy] += action - self.actions[copy];
        self.actions[copy] = action;
    }

    /// Given a stream to draw them from, the actions are uniformly random.
    pub fn act(
        &mut self,
        executor: &mut dyn Executor,
        observations: &Batch,
        noise: &[f32],
        random: Option<&mut Random>,
    ) {
        executor.write(self.is_random, &[f32::from(random.is_some())]);
        if let Some(random) = random {
            let (column, uniform) = &mut self.uniform;
            uniform.resize(self.copies * column.shape().size(), 0.0);
            uniform.fill_with(|| random.random());
            executor.write_rows(*column, 0, Values::F32(uniform));
        }
        executor.write_rows(self.noise, 0, Values::F32(noise));
        self.observations.write(executor, 0, observations, 0..self.copies);
        self.memories.write(executor, 0, 0..self.copies);

        executor.run(self.program, Rows::Range(0..self.copies));
        self.memories.advance(executor);
        for (column, values) in self.results.into_iter().zip([&mut self.raw, &mut self.actions]) {
            values.resize(self.copies * column.shape().size(), 0.0);
            executor.read_rows(column, 0, values);
        }
    }
}

/// A single step reads no `restart`, so any column will do for its shape.
fn inputs(observations: &ObservationColumns, memories: &Memories, any: Column) -> Inputs {
    let legal = observations.masks.map(Column::read);
    Inputs::new(observations.read(), legal, memories.read(), any.read().sum())
}
