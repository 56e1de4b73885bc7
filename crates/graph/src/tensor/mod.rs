//! The handle that traced code computes with.

mod axes;
mod elementwise;
mod image;
mod recurrence;

use crate::{NodeId, Op, Shape, trace};

/// A value in the program being traced. Operations on it record nodes, and compute nothing.
///
/// Element-wise operands broadcast as in NumPy, with the batch axis kept apart: `[batch]`
/// times `[batch, 3]` scales each row, and `[3]` times `[batch, 3]` scales each feature.
#[derive(Clone, Copy, Debug)]
pub struct Tensor {
    pub(crate) tape: u64,
    pub(crate) id: NodeId,
    pub(crate) shape: Shape,
}

impl From<f32> for Tensor {
    #[track_caller]
    fn from(value: f32) -> Self {
        Self::constant(&[value]).reshape(&[])
    }
}

impl Tensor {
    /// A fixed vector.
    #[track_caller]
    pub fn constant(values: &[f32]) -> Self {
        let bits = values.iter().map(|value| value.to_bits()).collect();
        trace::push(Op::Constant(bits), &[], Shape::new(false, &[values.len()]))
    }

    /// The number of rows in the batch, as a scalar.
    #[track_caller]
    pub fn row_count() -> Self {
        trace::push(Op::RowCount, &[], Shape::new(false, &[]))
    }

    /// The shape, with its batch axis.
    pub fn shape(self) -> Shape {
        self.shape
    }

    /// The lengths of the axes after the batch axis.
    pub fn dims(&self) -> &[usize] {
        self.shape.dims()
    }

    /// The same value, through which no gradient flows.
    #[track_caller]
    pub fn stop_gradient(self) -> Self {
        trace::push(Op::StopGradient, &[self], self.shape)
    }

    /// `self Wᵀ + b`: `[batch, …, in]` to `[batch, …, out]`, for `W` of `[out, in]`, `b` of `[out]`.
    #[track_caller]
    pub fn linear(self, weight: Self, bias: Option<Self>) -> Self {
        let outputs = weight.dims().first().copied().unwrap_or(1);
        let fits = self.shape.is_batched()
            && weight.shape == Shape::new(false, &[outputs, self.shape.width()])
            && bias.is_none_or(|bias| bias.shape == Shape::new(false, &[outputs]));
        assert!(
            fits,
            "linear takes [batch, …, in], [out, in] and [out], not {}, {} and {:?}",
            self.shape,
            weight.shape,
            bias.map(Self::shape),
        );

        let inputs: Vec<_> = [self, weight].into_iter().chain(bias).collect();
        trace::push(Op::Linear, &inputs, self.shape.with_axis(self.shape.last_axis(), outputs))
    }

    /// The sum over the batch's rows.
    #[track_caller]
    pub fn batch_sum(self) -> Self {
        assert!(self.shape.is_batched(), "{} has no batch axis to sum over", self.shape);
        trace::push(Op::SumRows, &[self], self.shape.with_batch(false))
    }

    /// The mean over the batch's rows.
    #[track_caller]
    pub fn batch_mean(self) -> Self {
        self.batch_sum() / Self::row_count()
    }

    /// The same value stretched to `shape`.
    #[track_caller]
    pub fn broadcast_to(self, shape: Shape) -> Self {
        assert_eq!(self.shape.broadcast(shape), shape, "{} does not stretch that far", self.shape);

        // A repeat supplies leading axes itself, so a scalar is never written out to a row's width.
        let repeats = shape.is_batched() && !self.shape.is_batched();
        let padded = [&vec![1; shape.dims().len() - self.dims().len()], self.dims()].concat();
        let supplied = padded.iter().take_while(|&&len| repeats && len == 1).count();

        let mut stretched = self.reshape(&padded[supplied..]);
        for (axis, &len) in shape.dims()[supplied..].iter().enumerate() {
            if stretched.dims()[axis] != len {
                let shape = stretched.shape.with_axis(axis, len);
                stretched = trace::push(Op::Expand(axis), &[stretched], shape);
            }
        }
        if repeats { trace::push(Op::Repeat, &[stretched], shape) } else { stretched }
    }
}
