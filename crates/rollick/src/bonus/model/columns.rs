//! The columns that a model's programs read.

use rollick_env::View;
use rollick_graph::{Column, Element, Executor, Tensor, Values};

use super::actions::ActionCode;
use super::normalizer::Normalizer;
use crate::bonus::Transition;
use crate::bonus::setup::Setup;
use crate::network::{Encodings, ObservationColumns};

/// Room for a batch of observations.
pub struct ObservationInput {
    columns: ObservationColumns,
    encodings: Encodings,
}

impl ObservationInput {
    pub fn declare(setup: &mut Setup<'_, '_>, normalizer: &Normalizer, rows: usize) -> Self {
        let space = setup.spaces().observation;
        let columns = ObservationColumns::declare(setup.blueprint(), &space, 0, rows);
        Self { columns, encodings: normalizer.encodings.clone() }
    }

    pub fn load<'a>(&mut self, executor: &mut dyn Executor, views: impl Iterator<Item = View<'a>>) {
        for (row, View { batch, copy }) in views.enumerate() {
            self.columns.write(executor, row, batch, copy..copy + 1);
        }
    }

    /// The leaves, as the normalizer shows them.
    pub fn read(&self) -> Vec<Tensor> {
        self.encodings.encode(&self.columns.read())
    }
}

/// Room for a batch of transitions.
pub struct TransitionColumns {
    pub observations: ObservationInput,
    pub next: ObservationInput,
    pub action_code: ActionCode,
    actions: Column,
}

impl TransitionColumns {
    pub fn declare(setup: &mut Setup<'_, '_>, normalizer: &Normalizer, rows: usize) -> Self {
        let space = &setup.spaces.action;
        Self {
            observations: ObservationInput::declare(setup, normalizer, rows),
            next: ObservationInput::declare(setup, normalizer, rows),
            action_code: ActionCode::of(space, setup.context.network),
            actions: setup.blueprint().column(Element::F32, &[space.size()], rows),
        }
    }

    pub fn load(&mut self, executor: &mut dyn Executor, transitions: &[Transition<'_>]) {
        self.observations.load(executor, transitions.iter().map(|each| each.observation));
        self.next.load(executor, transitions.iter().map(|each| each.next));
        for (row, transition) in transitions.iter().enumerate() {
            executor.write_rows(self.actions, row, Values::F32(transition.action));
        }
    }

    /// The actions' codes.
    pub fn actions(&self) -> Tensor {
        self.action_code.encode(self.actions.read())
    }

    /// The same, but with each choice as its index.
    pub fn raw_actions(&self) -> Tensor {
        self.action_code.raw(self.actions.read())
    }
}
