//! Operations that rearrange elements.

use crate::{Op, Shape, Tensor, tape};

impl Tensor {
    /// The same elements, in row-major order, with other axes after the batch axis.
    #[track_caller]
    pub fn reshape(self, dims: &[usize]) -> Self {
        if dims == self.dims() { self } else { Self::apply_with_dims(Op::Reshape, &[self], dims) }
    }

    /// All elements of a row along one axis.
    #[track_caller]
    pub fn flatten(self) -> Self {
        self.reshape(&[self.shape.size()])
    }

    /// The same elements with a further axis of length 1.
    #[track_caller]
    pub fn with_last_axis(self) -> Self {
        self.reshape(&[self.dims(), &[1]].concat())
    }

    /// `[A, B, …]` to `[B, A, …]`, after any batch axis.
    #[track_caller]
    pub fn swap_axes(self) -> Self {
        match *self.dims() {
            [a, b, ref rest @ ..] if a == 1 || b == 1 => self.reshape(&[&[b, a], rest].concat()),
            _ => Self::apply(Op::SwapAxes, &[self]),
        }
    }

    /// `len` elements of the last axis, from `start`.
    #[track_caller]
    pub fn slice(self, start: usize, len: usize) -> Self {
        let dims = [self.leading_dims(), &[len]].concat();
        if start == 0 && dims == self.dims() {
            return self;
        }
        Self::apply_with_dims(Op::Slice(start), &[self], &dims)
    }

    /// A vector of the elements at these row-major positions. The size, as a position, gives zero.
    #[track_caller]
    pub fn take(self, positions: &[u32]) -> Self {
        Self::apply_with_dims(Op::Take(positions.into()), &[self], &[positions.len()])
    }

    /// The parts joined along their last axis.
    #[track_caller]
    pub fn concat(parts: &[Self]) -> Self {
        if let &[only] = parts { only } else { Self::apply(Op::Concat, parts) }
    }

    /// The same value, repeated to fill `shape`.
    #[track_caller]
    pub fn broadcast_to(self, shape: Shape) -> Self {
        if self.shape.broadcast(shape) != Some(shape) {
            tape::fail(format!("cannot broadcast {} to {shape}", self.shape));
            return Self::placeholder(shape);
        }

        // A repeat supplies leading axes itself, so a scalar is never written out to a row's width.
        let repeats = shape.is_batched() && !self.shape.is_batched();
        let padded = [&vec![1; shape.dims().len() - self.dims().len()], self.dims()].concat();
        let supplied = padded.iter().take_while(|&&len| repeats && len == 1).count();

        let mut dims = padded[supplied..].to_vec();
        let mut result = self.reshape(&dims);
        for (axis, &len) in shape.dims()[supplied..].iter().enumerate() {
            if dims[axis] != len {
                dims[axis] = len;
                result = Self::apply_with_dims(Op::Expand(axis), &[result], &dims);
            }
        }
        if repeats { Self::apply_with_dims(Op::Repeat, &[result], shape.dims()) } else { result }
    }

    /// The lengths of the fixed axes before the last.
    pub(super) fn leading_dims(&self) -> &[usize] {
        self.dims().split_last().map_or(&[], |(_, leading)| leading)
    }
}
