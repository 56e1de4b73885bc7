//! The ways into a model's programs.

use rollick_env::View;
use rollick_graph::{Column, Element, Executor, Tensor, Values};

use super::{ActionCode, Lens, Setup};
use crate::bonus::Transition;
use crate::network::{ObservationColumns, Reading};

/// Room for a batch of observations.
pub struct Inlet {
    columns: ObservationColumns,
    reading: Reading,
}

impl Inlet {
    pub fn declare(setup: &mut Setup<'_, '_>, lens: &Lens, rows: usize) -> Self {
        let space = setup.spaces().observation;
        let columns = ObservationColumns::declare(setup.blueprint(), &space, 0, rows);
        Self { columns, reading: lens.reading.clone() }
    }

    pub fn load<'a>(&mut self, executor: &mut dyn Executor, views: impl Iterator<Item = View<'a>>) {
        for (row, View { batch, copy }) in views.enumerate() {
            self.columns.write(executor, row, batch, copy..copy + 1);
        }
    }

    /// The leaves, as the lens shows them.
    pub fn read(&self) -> Vec<Tensor> {
        self.reading.encode(&self.columns.read())
    }
}

/// Room for a batch of transitions.
pub struct TransitionColumns {
    pub observations: Inlet,
    pub next: Inlet,
    pub action_code: ActionCode,
    actions: Column,
}

impl TransitionColumns {
    pub fn declare(setup: &mut Setup<'_, '_>, lens: &Lens, rows: usize) -> Self {
        let space = &setup.spaces.action;
        Self {
            observations: Inlet::declare(setup, lens, rows),
            next: Inlet::declare(setup, lens, rows),
            action_code: ActionCode::of(space),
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
}
