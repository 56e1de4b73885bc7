//! Where raw observations and their action masks are stored.

use std::ops::Range;

use rollick_env::{Batch, Space, Values};
use rollick_graph::{Blueprint, Column, Element, Executor, Tensor};

use super::inputs::{Encoded, Inputs};

/// A column for each leaf, in the leaf's own type.
#[derive(Clone)]
pub struct ObservationColumns {
    pub leaves: Vec<Column>,
    /// Which actions are legal, if the actions have choices that could be masked.
    pub masks: Option<Column>,
    /// What stands for the masks of a batch that has none.
    all_legal: Vec<u8>,
}

impl ObservationColumns {
    pub fn declare(blueprint: &mut Blueprint, space: &Space, flags: usize, rows: usize) -> Self {
        let leaves = space.leaves("").into_iter().map(|(_, leaf)| {
            let element = if leaf.dtype.is_byte() { Element::U8 } else { Element::F32 };
            blueprint.column(element, &[leaf.size()], rows)
        });
        Self {
            leaves: leaves.collect(),
            masks: (flags > 0).then(|| blueprint.column(Element::U8, &[flags], rows)),
            all_legal: Vec::new(),
        }
    }

    /// Copies some of a batch's observations into the rows from `first_row` on.
    pub fn write(
        &mut self,
        executor: &mut dyn Executor,
        first_row: usize,
        batch: &Batch,
        copies: Range<usize>,
    ) {
        for (leaf, (&column, values)) in self.leaves.iter().zip(batch.leaves()).enumerate() {
            let span = batch.span(leaf, copies.clone());
            let values = match values {
                Values::Bytes(bytes) => rollick_graph::Values::U8(&bytes[span]),
                Values::Floats(floats) => rollick_graph::Values::F32(&floats[span]),
            };
            executor.write_rows(column, first_row, values);
        }

        let Some(column) = self.masks else { return };
        let flags = column.shape().size();
        let masks = match batch.masks() {
            Some(masks) => &masks[copies.start * flags..copies.end * flags],
            None => {
                self.all_legal.resize(copies.len() * flags, 1);
                &self.all_legal
            }
        };
        executor.write_rows(column, first_row, rollick_graph::Values::U8(masks));
    }

    /// These observations as the ones after `now`, each met with what was remembered then.
    pub fn following(&self, Encoded(now): &Encoded, states: Vec<Tensor>) -> Inputs {
        let restart = Tensor::from(1.0).broadcast_to(now.restart.shape());
        let (leaves, legal) = (self.read(), self.masks.map(Column::read));
        Inputs { leaves, legal, states, restart, ..now.clone() }
    }

    /// A `[batch, numbers]` tensor for each leaf.
    pub fn read(&self) -> Vec<Tensor> {
        self.leaves.iter().map(|column| column.read()).collect()
    }
}
