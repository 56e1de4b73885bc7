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
    pub(crate) fn try_new(batched: bool, dims: &[usize]) -> Result<Self, String> {
        if dims.len() > MAX_RANK {
            return Err(format!("a tensor has at most {MAX_RANK} axes, not {}", dims.len()));
        }
        if dims.contains(&0) {
            return Err(format!("a tensor cannot have an empty axis: {dims:?}"));
        }

        // A size that saturates is refused later, with every other that is too large.
        let size = dims.iter().copied().fold(1, usize::saturating_mul);
        let mut shape = Self { batched, rank: dims.len(), dims: [0; MAX_RANK], size };
        shape.dims[..dims.len()].copy_from_slice(dims);
        Ok(shape)
    }

    #[track_caller]
    pub(crate) fn new(batched: bool, dims: &[usize]) -> Self {
        Self::try_new(batched, dims).expect("a valid shape")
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

    /// The same shape with another length of its last axis, which it must have.
    pub(crate) fn with_width(self, width: usize) -> Self {
        self.with_axis(self.rank - 1, width)
    }

    /// The length of the last axis, or 1 if there is none.
    pub fn width(&self) -> usize {
        self.dims().last().copied().unwrap_or(1)
    }

    /// The elements from one index of an axis to the next.
    pub(crate) fn stride(&self, axis: usize) -> usize {
        self.dims()[axis + 1..].iter().product()
    }

    /// The height, width and channels, if this is a batch of images.
    pub(crate) fn as_image(&self) -> Option<[usize; 3]> {
        self.dims().try_into().ok().filter(|_| self.batched)
    }

    #[track_caller]
    pub(crate) fn image(&self) -> [usize; 3] {
        self.as_image().expect("a batch of images")
    }

    /// The groups, rows and columns of an operand of [`Op::MatMul`](crate::Op::MatMul).
    pub(crate) fn as_matrices(&self, transposed: bool) -> Option<[usize; 3]> {
        let &[groups, a, b] = self.dims() else { return None };
        Some(if transposed { [groups, b, a] } else { [groups, a, b] })
    }

    /// The shape that both broadcast to, by NumPy's rule on the fixed axes.
    pub(crate) fn broadcast(self, other: Self) -> Option<Self> {
        let (mut long, short) = if self.rank >= other.rank { (self, other) } else { (other, self) };
        let aligned = long.dims[..long.rank].iter_mut().rev().zip(short.dims().iter().rev());

        for (a, &b) in aligned {
            if *a != b && *a != 1 && b != 1 {
                return None;
            }
            *a = b.max(*a);
        }
        Some(Self::new(self.batched || other.batched, long.dims()))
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
