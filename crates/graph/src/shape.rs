//! Shapes: fixed axes, after an optional batch axis whose length is chosen at run time.

use std::fmt;

const MAX_RANK: usize = 6;

/// The shape of a tensor. Axis numbers count the fixed axes only.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    batched: bool,
    rank: usize,
    dims: [usize; MAX_RANK],
    /// The product of `dims`, kept because executors ask for it at every instruction.
    size: usize,
}

impl Shape {
    #[track_caller]
    pub(crate) fn new(batched: bool, dims: &[usize]) -> Self {
        assert!(dims.len() <= MAX_RANK, "a tensor has at most {MAX_RANK} axes, not {dims:?}");
        assert!(!dims.contains(&0), "a tensor cannot have an empty axis: {dims:?}");

        let size = dims.iter().product();
        let mut shape = Self { batched, rank: dims.len(), dims: [0; MAX_RANK], size };
        shape.dims[..dims.len()].copy_from_slice(dims);
        shape
    }

    /// Whether there is a value for each row of the batch, rather than one that all rows share.
    pub fn is_batched(&self) -> bool {
        self.batched
    }

    /// The lengths of the fixed axes.
    pub fn dims(&self) -> &[usize] {
        &self.dims[..self.rank]
    }

    /// The number of elements; for a batched shape, in one row.
    pub fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn with_batch(self, batched: bool) -> Self {
        Self { batched, ..self }
    }

    pub(crate) fn with_axis(mut self, axis: usize, len: usize) -> Self {
        self.dims[axis] = len;
        Self::new(self.batched, self.dims())
    }

    #[track_caller]
    pub(crate) fn last_axis(&self) -> usize {
        assert!(self.rank > 0, "this operation works along an axis, and {self} has none");
        self.rank - 1
    }

    /// The length of the last axis.
    #[track_caller]
    pub fn width(&self) -> usize {
        self.dims[self.last_axis()]
    }

    /// The elements from one index of an axis to the next.
    pub(crate) fn stride(&self, axis: usize) -> usize {
        self.dims()[axis + 1..].iter().product()
    }

    /// The height, width and channels of a batch of images.
    #[track_caller]
    pub(crate) fn image(&self) -> [usize; 3] {
        match *self.dims() {
            [height, width, channels] if self.batched => [height, width, channels],
            _ => panic!("images are [batch, height, width, channels], not {self}"),
        }
    }

    /// The shape that both stretch to: NumPy's rule on the fixed axes, with the batch axis apart.
    #[track_caller]
    pub(crate) fn broadcast(self, other: Self) -> Self {
        let (mut long, short) = if self.rank >= other.rank { (self, other) } else { (other, self) };
        let aligned = long.dims[..long.rank].iter_mut().rev().zip(short.dims().iter().rev());

        for (a, &b) in aligned {
            assert!(*a == b || *a == 1 || b == 1, "shapes {self} and {other} do not broadcast");
            *a = b.max(*a);
        }
        Self::new(self.batched || other.batched, long.dims())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let batch = self.batched.then(|| "batch".to_owned());
        let axes: Vec<_> =
            batch.into_iter().chain(self.dims().iter().map(usize::to_string)).collect();
        write!(f, "[{}]", axes.join(", "))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
