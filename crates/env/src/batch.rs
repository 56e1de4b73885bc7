//! Observations of several copies, leaf by leaf.

use std::ops::Range;

use rollick_state::{State, StateError};

use crate::Space;

const MASKS: &str = "masks";

/// One observation for each copy of an environment, with action masks if it offers them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    copies: usize,
    leaves: Vec<Values>,
    /// Empty until masks are offered.
    masks: Vec<u8>,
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

/// One copy's observation in a [`Batch`], to be read.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// The batch.
    pub batch: &'a Batch,
    /// Which of its observations this is.
    pub copy: usize,
}

impl Batch {
    /// Zeros for `copies` observations of `space`.
    pub fn zeros(space: &Space, copies: usize) -> Self {
        let leaves = space.leaves("").into_iter().map(|(_, leaf)| match leaf.dtype.is_byte() {
            true => Values::Bytes(vec![0; copies * leaf.size()]),
            false => Values::Floats(vec![0.0; copies * leaf.size()]),
        });
        Self::from_leaves(copies, leaves.collect())
    }

    /// A batch of `copies` observations from its leaves.
    pub fn from_leaves(copies: usize, leaves: Vec<Values>) -> Self {
        Self { copies, leaves, masks: Vec::new() }
    }

    /// The number of observations.
    pub fn copies(&self) -> usize {
        self.copies
    }

    /// Changes the number of observations in place. New ones are zeros, and allow everything.
    #[track_caller]
    #[doc(hidden)]
    pub fn resize(&mut self, copies: usize) {
        assert!(self.copies > 0, "an empty batch does not know the size of an observation");

        let resized = |len: usize| len / self.copies * copies;
        for leaf in &mut self.leaves {
            match leaf {
                Values::Bytes(bytes) => bytes.resize(resized(bytes.len()), 0),
                Values::Floats(floats) => floats.resize(resized(floats.len()), 0.0),
            }
        }
        self.masks.resize(resized(self.masks.len()), 1);
        self.copies = copies;
    }

    /// Like [`Batch::resize`], and it also starts an empty batch of `space`.
    #[doc(hidden)]
    pub fn fit(&mut self, space: &Space, copies: usize) {
        match self.copies {
            0 => *self = Self::zeros(space, copies),
            _ => self.resize(copies),
        }
    }

    /// The leaves, in the order of [`Space::leaves`].
    pub fn leaves(&self) -> &[Values] {
        &self.leaves
    }

    /// The leaves, to be overwritten. Their lengths must stay as they are.
    pub fn leaves_mut(&mut self) -> &mut [Values] {
        &mut self.leaves
    }

    /// The action masks as `[copy][flag]`, where 1 is legal, once some have been offered.
    /// [`Space::mask_width`] gives the order of the flags.
    pub fn masks(&self) -> Option<&[u8]> {
        (!self.masks.is_empty()).then_some(&self.masks)
    }

    /// The masks, of `width` flags a copy. On first use they allow everything.
    #[track_caller]
    pub fn masks_mut(&mut self, width: usize) -> &mut [u8] {
        if self.masks.is_empty() {
            self.masks.resize(self.copies * width, 1);
        }
        assert_eq!(self.masks.len(), self.copies * width, "the masks have another width");
        &mut self.masks
    }

    /// Drops the masks of every copy.
    #[doc(hidden)]
    pub fn clear_masks(&mut self) {
        self.masks.clear();
    }

    /// Takes one copy's observation and mask from a batch of the same space.
    pub fn copy_from(&mut self, other: &Self, copy: usize) {
        self.put(copy, other.view(copy));
    }

    /// Gives one copy an observation of the same space, with its mask.
    pub fn put(&mut self, copy: usize, other: View<'_>) {
        self.put_mask(copy, other);
        self.observation(copy).copy_from(other);
    }

    /// Gives the copies from `first` on the observations of a smaller batch, with their masks.
    pub(crate) fn put_all(&mut self, first: usize, part: &Self) {
        for (values, given) in self.leaves.iter_mut().zip(&part.leaves) {
            let given = given.as_bytes();
            let start = first * given.len() / part.copies;
            values.as_bytes_mut()[start..][..given.len()].copy_from_slice(given);
        }
        if self.masks().or(part.masks()).is_some() {
            part.views().for_each(|view| self.put_mask(first + view.copy, view));
        }
    }

    /// Gives one copy another observation's mask. If that has none, everything is allowed.
    #[doc(hidden)]
    pub fn put_mask(&mut self, copy: usize, other: View<'_>) {
        match other.batch.masks() {
            Some(masks) => {
                let mask = &masks[other.batch.mask_span(other.copy)];
                self.observation(copy).mask(mask.len()).copy_from_slice(mask);
            }
            None => self.allow_everything(copy),
        }
    }

    /// Lifts one copy's mask, if there are masks.
    pub(crate) fn allow_everything(&mut self, copy: usize) {
        if !self.masks.is_empty() {
            let span = self.mask_span(copy);
            self.masks[span].fill(1);
        }
    }

    /// One copy's observation.
    pub fn observation(&mut self, copy: usize) -> Observation<'_> {
        Observation { batch: self, copy }
    }

    /// One copy's observation, to be read.
    pub fn view(&self, copy: usize) -> View<'_> {
        View { batch: self, copy }
    }

    /// Every observation in turn.
    pub fn views(&self) -> impl Iterator<Item = View<'_>> {
        (0..self.copies).map(|copy| self.view(copy))
    }

    /// Where the observations of `copies` lie in a leaf's values.
    #[doc(hidden)]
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
        if let Some(masks) = self.masks() {
            state.put(MASKS, masks);
        }
        state
    }

    /// Takes the observations that [`Batch::save`] gave.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        let has_masks = state.names().any(|name| name == MASKS);
        self.masks = if has_masks { state.get(MASKS)? } else { Vec::new() };

        self.leaves.iter_mut().enumerate().try_for_each(|(index, leaf)| match leaf {
            Values::Bytes(bytes) => state.fill(&index.to_string(), bytes),
            Values::Floats(floats) => state.fill(&index.to_string(), floats),
        })
    }

    fn mask_span(&self, copy: usize) -> Range<usize> {
        let width = self.masks.len() / self.copies;
        copy * width..(copy + 1) * width
    }
}

impl Values {
    /// The values as they lie in memory.
    #[doc(hidden)]
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Floats(floats) => bytemuck::cast_slice(floats),
        }
    }

    /// The values as they lie in memory, to be overwritten.
    #[doc(hidden)]
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Floats(floats) => bytemuck::cast_slice_mut(floats),
        }
    }
}

impl<'a> View<'a> {
    /// The numbers of a leaf that is held as floats.
    #[track_caller]
    pub fn floats(self, leaf: usize) -> &'a [f32] {
        match &self.batch.leaves[leaf] {
            Values::Floats(floats) => &floats[self.batch.span(leaf, self.copy..self.copy + 1)],
            Values::Bytes(_) => panic!("leaf {leaf} is held as bytes"),
        }
    }

    /// A leaf's numbers as they lie in memory, whatever their type.
    pub fn bytes(self, leaf: usize) -> &'a [u8] {
        let bytes = self.batch.leaves[leaf].as_bytes();
        let size = bytes.len() / self.batch.copies;
        &bytes[self.copy * size..][..size]
    }
}

impl Observation<'_> {
    /// Takes the numbers of an observation of the same space, without its mask.
    pub fn copy_from(&mut self, other: View<'_>) {
        self.leaves().enumerate().for_each(|(leaf, own)| own.copy_from_slice(other.bytes(leaf)));
    }

    /// Each leaf's numbers as they lie in memory, whatever their type.
    #[inline]
    pub(crate) fn leaves(&mut self) -> impl Iterator<Item = &mut [u8]> {
        let (copy, copies) = (self.copy, self.batch.copies);
        self.batch.leaves.iter_mut().map(move |values| {
            let bytes = values.as_bytes_mut();
            let size = bytes.len() / copies;
            &mut bytes[copy * size..][..size]
        })
    }

    /// The same observation, to lend to a simulation that this one wraps.
    pub fn reborrow(&mut self) -> Observation<'_> {
        self.batch.observation(self.copy)
    }

    /// Which actions are legal here: 1 or 0 for each of [`Space::mask_width`] flags. A
    /// [`Simulation`](crate::Simulation) finds them all 1.
    #[track_caller]
    pub fn mask(&mut self, width: usize) -> &mut [u8] {
        &mut self.batch.masks_mut(width)[self.copy * width..][..width]
    }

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
