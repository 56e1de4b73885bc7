//! Untrained convolutions that change an image's colours and textures (Lee et al. 2020).

use rollick_graph::{Tensor, Variable};

use super::inputs::Encoded;
use super::preprocessor::Preprocessor;

const SIDE: usize = 3;

/// A kernel for each image, as `[3, 3, channels, channels]`, with the number of its leaf.
#[derive(Clone)]
pub struct Filters(pub Vec<(usize, Variable)>);

impl Filters {
    /// `kernel` takes a leaf's number, the kernel's shape and the deviation of its weights.
    pub fn declare(
        preprocessor: &Preprocessor,
        mut kernel: impl FnMut(usize, &[usize], f32) -> Variable,
    ) -> Self {
        let kernels = preprocessor.images().map(|(leaf, image)| {
            let dims = [SIDE, SIDE, image.channels, image.channels];
            (leaf, kernel(leaf, &dims, Self::deviation(image.channels)))
        });
        Self(kernels.collect())
    }

    /// Glorot's, for as many outputs as inputs.
    pub fn deviation(channels: usize) -> f32 {
        ((SIDE * SIDE * channels) as f32).sqrt().recip()
    }

    /// Stacked frames each go through the same kernel.
    pub fn apply(&self, encoded: &mut Encoded) {
        for &(leaf, kernel) in &self.0 {
            let (image, channels) = (&mut encoded.0.leaves[leaf], kernel.shape().width());
            let frames = (0..image.shape().width()).step_by(channels);
            let filter =
                |first| image.slice(first, channels).conv(kernel.read(), None, 1, SIDE / 2);
            *image = Tensor::concat(&frames.map(filter).collect::<Vec<_>>());
        }
    }
}
