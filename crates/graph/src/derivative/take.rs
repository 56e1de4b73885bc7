//! The gradient of [`Op::Take`](crate::Op::Take), which is another `Take`.
//!
//! All that is taken from one tensor is pulled back together. One at a time, the slices of a
//! sequence would each cost as much as the whole.

use crate::{Shape, Tensor};

/// The positions that were taken from a tensor, and their gradients.
#[derive(Clone, Default)]
pub struct Taken {
    positions: Vec<u32>,
    gradients: Vec<Tensor>,
}

impl Taken {
    pub fn add(&mut self, positions: &[u32], gradient: Tensor) {
        self.positions.extend(positions);
        self.gradients.push(gradient.flatten());
    }

    /// The gradient of the tensor, which has this shape, if anything was taken from it.
    pub fn gradient(&self, shape: Shape) -> Option<Tensor> {
        let (size, zero) = (shape.size(), self.positions.len() as u32);
        if self.gradients.is_empty() {
            return None;
        }

        // Layer n holds where each element went when it was taken for the n-th time.
        let (mut layers, mut times_taken) = (vec![zero; size], vec![0; size]);
        for (destination, &position) in (0..).zip(&self.positions) {
            let Some(times) = times_taken.get_mut(position as usize) else { continue };
            layers.resize(layers.len().max((*times + 1) * size), zero);
            layers[*times * size + position as usize] = destination;
            *times += 1;
        }
        Some(Tensor::concat(&self.gradients).take(&layers).sum_leading_axes(shape.dims()))
    }
}
