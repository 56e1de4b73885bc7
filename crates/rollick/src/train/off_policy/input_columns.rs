//! What a network reads at each row of a minibatch from replay.

use rollick_graph::{Blueprint, Column, Element, Executor, Tensor, Values};

use crate::experience::{Minibatch, ReplayShape};
use crate::network::{Actor, Inputs, ObservationColumns};

pub struct InputColumns {
    /// The raw actions that were taken, before any clipping.
    pub actions: Column,
    observations: ObservationColumns,
    previous_actions: Option<Column>,
    /// The recurrent states, of which only each sequence's first row is read.
    states: Vec<Column>,
    sequence_length: usize,
}

impl InputColumns {
    /// `state_widths` starts with the previous action's, if the actor recalls that.
    pub fn declare(
        blueprint: &mut Blueprint,
        actor: &Actor,
        shape: &ReplayShape,
        state_widths: &[usize],
        rows: usize,
    ) -> Self {
        let observations = ObservationColumns::declare(
            blueprint,
            &actor.preprocessor.input,
            shape.mask_width,
            rows,
        );
        let mut column = |&width: &usize| blueprint.column(Element::F32, &[width], rows);
        let (recalled, recurrent) = state_widths.split_at(usize::from(actor.recalled > 0));

        Self {
            observations,
            previous_actions: recalled.first().map(&mut column),
            states: recurrent.iter().map(&mut column).collect(),
            actions: column(&shape.action_width),
            sequence_length: shape.sequence_length,
        }
    }

    pub fn write(&mut self, executor: &mut dyn Executor, batch: &Minibatch) {
        self.observations.write(executor, 0, &batch.observations, 0..batch.observations.copies());
        executor.write_rows(self.actions, 0, Values::F32(&batch.actions));
        if let Some(column) = self.previous_actions {
            executor.write_rows(column, 0, Values::F32(&batch.previous_actions));
        }
        if self.states.is_empty() {
            return;
        }

        let mut states = &batch.states[..];
        for &first_row in batch.rows.iter().step_by(self.sequence_length) {
            for &column in &self.states {
                let state =
                    states.split_off(..column.shape().size()).expect("a state for each sequence");
                executor.write_rows(column, first_row as usize, Values::F32(state));
            }
        }
    }

    pub fn read(&self) -> Inputs {
        let action = self.actions.read();
        let executed = self.previous_actions.map(|raw| raw.read().clamp(-1.0, 1.0));
        let states = executed.into_iter().chain(self.states.iter().map(|state| state.read()));
        // A sequence never crosses into another episode.
        let restart = Tensor::from(0.0).broadcast_to(action.sum().shape());
        let legal = self.observations.masks.map(Column::read);

        let plain = Inputs::new(self.observations.read(), legal, states.collect(), restart);
        Inputs { action: Some(action), ..plain }
    }
}
