//! Observations of several copies, leaf by leaf.

use std::ops::Range;

use rollick_state::{State, StateError};

use crate::Space;

/// One observation for each copy of an environment.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    copies: usize,
    leaves: Vec<Values>,
}

/// One leaf of every copy's observation, as `[copy][number]`.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// For booleans and unsigned bytes.
    Bytes(Vec<u8>),
    /// For every other type.
    Floats(Vec<f32>),
}

/// One copy's observation in a [`Batch`], to be filled in.
pub struct Observation<'a> {
    batch: &'a mut Batch,
    copy: usize,
}

impl Batch {
    /// Zeros for `copies` observations of `space`.
    pub fn zeros(space: &Space, copies: usize) -> Self {
        let leaves = space.leaves("").into_iter().map(|(_, leaf)| match leaf.dtype.is_byte() {
            true => Values::Bytes(vec![0; copies * leaf.size()]),
            false => Values::Floats(vec![0.0; copies * leaf.size()]),
        });
        Self { copies, leaves: leaves.collect() }
    }

    /// A batch of `copies` observations from its leaves.
    pub fn from_leaves(copies: usize, leaves: Vec<Values>) -> Self {
        Self { copies, leaves }
    }

    /// The number of observations.
    pub fn copies(&self) -> usize {
        self.copies
    }

    /// The leaves, in the order of [`Space::leaves`].
    pub fn leaves(&self) -> &[Values] {
        &self.leaves
    }

    /// The leaves, to be overwritten. Their lengths must stay as they are.
    pub fn leaves_mut(&mut self) -> &mut [Values] {
        &mut self.leaves
    }

    /// Takes one copy's observation from a batch of the same space.
    pub fn copy_from(&mut self, other: &Self, copy: usize) {
        for (leaf, values) in other.leaves.iter().enumerate() {
            let span = other.span(leaf, copy..copy + 1);
            match values {
                Values::Bytes(bytes) => {
                    self.observation(copy).bytes(leaf).copy_from_slice(&bytes[span])
                }
                Values::Floats(floats) => {
                    self.observation(copy).floats(leaf).copy_from_slice(&floats[span])
                }
            }
        }
    }

    /// One copy's observation.
    pub fn observation(&mut self, copy: usize) -> Observation<'_> {
        Observation { batch: self, copy }
    }

    /// Where the observations of `copies` lie in a leaf's values.
    pub fn span(&self, leaf: usize, copies: Range<usize>) -> Range<usize> {
        let len = match &self.leaves[leaf] {
            Values::Bytes(bytes) => bytes.len(),
            Values::Floats(floats) => floats.len(),
        };
        let size = len / self.copies.max(1);
        copies.start * size..copies.end * size
    }

    /// The observations as arrays.
    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        for (index, leaf) in self.leaves.iter().enumerate() {
            match leaf {
                Values::Bytes(bytes) => state.put(&index.to_string(), bytes),
                Values::Floats(floats) => state.put(&index.to_string(), floats),
            }
        }
        state
    }

    /// Takes the observations that [`Batch::save`] gave.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.leaves.iter_mut().enumerate().try_for_each(|(index, leaf)| match leaf {
            Values::Bytes(bytes) => state.fill(&index.to_string(), bytes),
            Values::Floats(floats) => state.fill(&index.to_string(), floats),
        })
    }
}

impl Observation<'_> {
    /// The numbers of a leaf that is held as floats.
    #[track_caller]
    pub fn floats(&mut self, leaf: usize) -> &mut [f32] {
        let span = self.batch.span(leaf, self.copy..self.copy + 1);
        match &mut self.batch.leaves[leaf] {
            Values::Floats(floats) => &mut floats[span],
            Values::Bytes(_) => panic!("leaf {leaf} is held as bytes"),
        }
    }

    /// The numbers of a leaf that is held as bytes.
    #[track_caller]
    pub fn bytes(&mut self, leaf: usize) -> &mut [u8] {
        let span = self.batch.span(leaf, self.copy..self.copy + 1);
        match &mut self.batch.leaves[leaf] {
            Values::Bytes(bytes) => &mut bytes[span],
            Values::Floats(_) => panic!("leaf {leaf} is held as floats"),
        }
    }
}
