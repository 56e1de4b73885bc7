//! The terms that the rules of both modes are built from.

use crate::{Reduction, Shape, Tensor};

pub const SECOND_ORDER: &str = "cannot differentiate a derivative; apply stop_gradient() to it";
pub const IN_A_FUNCTION: &str = "a function cannot take derivatives; its caller can";

pub fn zeros(shape: Shape) -> Tensor {
    Tensor::from(0.0).broadcast_to(shape)
}

/// `part` at `start` of a last axis of `width` zeros.
pub fn pad_with_zeros(part: Tensor, start: usize, width: usize) -> Tensor {
    let gap = |len| (len > 0).then(|| zeros(part.shape.with_width(len)));
    let parts = [gap(start), Some(part), gap(width - start - part.shape.width())];
    Tensor::concat(&parts.into_iter().flatten().collect::<Vec<_>>())
}

/// The slope of the `largest` of `x` along an axis. Ties share it equally.
pub fn share_of_largest(x: Tensor, largest: Tensor, axis: usize) -> Tensor {
    let is_largest = x.equal(largest);
    is_largest / is_largest.reduce(Reduction::Sum, axis)
}

/// The sum of the terms that are present, if any is.
pub fn sum(terms: impl IntoIterator<Item = Option<Tensor>>) -> Option<Tensor> {
    terms.into_iter().flatten().reduce(|total, term| total + term)
}
