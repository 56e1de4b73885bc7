//! Reductions along the last axis and over the batch, and what is built from them.

use std::iter::Sum;

use crate::{Op, Reduction, Tensor, tape};

/// Adds tensors in order. There must be at least one.
impl Sum for Tensor {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.reduce(|sum, term| sum + term).expect("a term, to give the sum its shape")
    }
}

impl Tensor {
    /// The sum along the last axis, which is dropped.
    #[track_caller]
    pub fn sum(self) -> Self {
        self.reduce_last(Reduction::Sum)
    }

    /// The mean along the last axis, which is dropped.
    #[track_caller]
    pub fn mean(self) -> Self {
        match self.shape.width() {
            1 => self.reshape(self.leading_dims()),
            count => self.sum() / count as f32,
        }
    }

    /// The largest element along the last axis, which is dropped.
    #[track_caller]
    pub fn largest(self) -> Self {
        self.reduce_last(Reduction::Max)
    }

    /// The index of the first largest element along the last axis, which is dropped.
    #[track_caller]
    pub fn argmax(self) -> Self {
        self.reduce_last(Reduction::ArgMax)
    }

    /// The softmax along the last axis.
    #[track_caller]
    pub fn softmax(self) -> Self {
        let weights = (self - self.stop_gradient().largest().with_last_axis()).exp();
        weights * (1.0 / weights.sum()).with_last_axis()
    }

    /// The logarithm of the softmax along the last axis.
    #[track_caller]
    pub fn log_softmax(self) -> Self {
        let shifted = self - self.stop_gradient().largest().with_last_axis();
        shifted - shifted.exp().sum().log().with_last_axis()
    }

    /// Adds a last axis of length `classes` that is 1 at each element's value and 0 elsewhere.
    #[track_caller]
    pub fn one_hot(self, classes: usize) -> Self {
        let indices: Vec<_> = (0..classes).map(|class| class as f32).collect();
        self.with_last_axis().equal(Self::constant(&indices))
    }

    /// The element at `index` along the last axis, which is dropped.
    #[track_caller]
    pub fn gather(self, index: Self) -> Self {
        if self.dims().is_empty() {
            tape::fail(format!("gather takes a tensor with an axis, not {}", self.shape));
        }
        index.one_hot(self.shape.width()).select(self, 0.0).sum()
    }

    /// The sum over the batch's rows.
    #[track_caller]
    pub fn batch_sum(self) -> Self {
        Self::apply(Op::SumRows, &[self])
    }

    /// The mean over the batch's rows.
    #[track_caller]
    pub fn batch_mean(self) -> Self {
        self.batch_sum() / Self::row_count()
    }

    /// Collapses `axis` to length 1.
    #[track_caller]
    pub(crate) fn reduce(self, reduction: Reduction, axis: usize) -> Self {
        Self::apply(Op::Reduce(reduction, axis), &[self])
    }

    /// Sums away leading axes, so that `dims` remain.
    #[track_caller]
    pub(crate) fn sum_leading_axes(self, dims: &[usize]) -> Self {
        let kept = dims.iter().product();
        match self.shape.size() / kept {
            1 => self.reshape(dims),
            summed => self.reshape(&[summed, kept]).reduce(Reduction::Sum, 0).reshape(dims),
        }
    }

    #[track_caller]
    fn reduce_last(self, reduction: Reduction) -> Self {
        let leading = self.leading_dims();
        self.reduce(reduction, leading.len()).reshape(leading)
    }
}
