//! Operations on images, which are `[batch, height, width, channels]`.

use crate::{Op, Tensor, Window, tape};

impl Tensor {
    /// Convolves `[batch, H, W, C]` with a weight of `[KH, KW, C, O]` and adds a bias of `[O]`,
    /// giving `[batch, OH, OW, O]`. `padding` zeros surround the image first.
    #[track_caller]
    pub fn conv(self, weight: Self, bias: Option<Self>, stride: usize, padding: usize) -> Self {
        let padded = if padding == 0 { self } else { Self::apply(Op::Pad(padding), &[self]) };
        Self::apply(Op::Conv(stride), &[&[padded, weight], bias.as_slice()].concat())
    }

    /// Each channel's largest value in each square of side `kernel`. Padding never wins, and on a
    /// tie the first pixel gets the gradient.
    #[track_caller]
    pub fn max_pool(self, kernel: usize, stride: usize, padding: usize) -> Self {
        Self::apply(Op::Pool(Window { kernel, stride, padding }), &[self, self])
    }

    /// Each channel's mean: `[batch, H, W, C]` to `[batch, C]`.
    #[track_caller]
    pub fn spatial_mean(self) -> Self {
        if self.shape.as_image().is_none() {
            tape::fail(format!("spatial_mean takes [batch, H, W, C], not {}", self.shape));
        }
        let channels = self.shape.width();
        self.sum_leading_axes(&[channels]) / (self.shape.size() / channels) as f32
    }
}
