//! Operations along the last axis, and reshaping.

use crate::{Op, Reduction, Shape, Tensor, trace};

impl Tensor {
    /// The same elements, in row-major order, with other axes after the batch axis.
    #[track_caller]
    pub fn reshape(self, dims: &[usize]) -> Self {
        let shape = Shape::new(self.shape.is_batched(), dims);
        assert!(shape.size() == self.shape.size(), "cannot reshape {} to {shape}", self.shape);
        if shape == self.shape { self } else { trace::push(Op::Reshape, &[self], shape) }
    }

    /// All elements of a row along one axis.
    #[track_caller]
    pub fn flatten(self) -> Self {
        self.reshape(&[self.shape.size()])
    }

    /// `[A, B, …]` to `[B, A, …]`, after any batch axis.
    #[track_caller]
    pub fn swap_axes(self) -> Self {
        let &[a, b, ..] = self.dims() else { panic!("{} has no two axes to swap", self.shape) };
        let shape = self.shape.with_axis(0, b).with_axis(1, a);
        if a == 1 || b == 1 {
            self.reshape(shape.dims())
        } else {
            trace::push(Op::SwapAxes, &[self], shape)
        }
    }

    /// The sum along the last axis, which is dropped.
    #[track_caller]
    pub fn sum(self) -> Self {
        self.reduce_last(Reduction::Sum)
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

    /// The logarithm of the softmax along the last axis.
    #[track_caller]
    pub fn log_softmax(self) -> Self {
        let shifted = self - self.stop_gradient().largest().with_last_axis();
        shifted - shifted.exp().sum().log().with_last_axis()
    }

    /// Layer normalisation (Ba et al. 2016) along the last axis, which `gain` and `bias` match.
    #[track_caller]
    pub fn layer_norm(self, gain: Self, bias: Self) -> Self {
        let features = Shape::new(false, &[self.shape.width()]);
        assert!(
            gain.shape == features && bias.shape == features,
            "layer_norm takes […, n], [n] and [n], not {}, {} and {}",
            self.shape,
            gain.shape,
            bias.shape,
        );
        trace::push(Op::Standardize, &[self], self.shape) * gain + bias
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
        index.one_hot(self.shape.width()).select(self, 0.0).sum()
    }

    /// `len` elements of the last axis, from `start`.
    #[track_caller]
    pub fn slice(self, start: usize, len: usize) -> Self {
        let width = self.shape.width();
        assert!(
            len > 0 && start + len <= width,
            "cannot take {len} from {start} of {}",
            self.shape
        );

        let shape = self.shape.with_axis(self.shape.last_axis(), len);
        if len == width { self } else { trace::push(Op::Slice(start), &[self], shape) }
    }

    /// The parts joined along their last axis.
    #[track_caller]
    pub fn concat(parts: &[Self]) -> Self {
        let first = *parts.first().expect("concat needs at least one part");
        let axis = first.shape.last_axis();
        for part in parts {
            let fits =
                part.shape.with_axis(part.shape.last_axis(), 1) == first.shape.with_axis(axis, 1);
            assert!(fits, "cannot join {} and {}", first.shape, part.shape);
        }

        let shape = first.shape.with_axis(axis, parts.iter().map(|part| part.shape.width()).sum());
        if parts.len() == 1 { first } else { trace::push(Op::Concat, parts, shape) }
    }

    /// The same elements with a further axis of length 1.
    #[track_caller]
    pub fn with_last_axis(self) -> Self {
        self.reshape(&[self.dims(), &[1]].concat())
    }

    /// Collapses `axis` to length 1.
    #[track_caller]
    pub(crate) fn reduce(self, reduction: Reduction, axis: usize) -> Self {
        trace::push(Op::Reduce(reduction, axis), &[self], self.shape.with_axis(axis, 1))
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
        let axis = self.shape.last_axis();
        self.reduce(reduction, axis).reshape(&self.dims()[..axis])
    }
}
