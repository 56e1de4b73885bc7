//! Operations on images, which are `[batch, height, width, channels]`.

use crate::{Op, Shape, Tensor, Window, trace};

impl Tensor {
    /// Convolves `[batch, H, W, C]` with a weight of `[KH, KW, C, O]` and adds a bias of `[O]`,
    /// giving `[batch, OH, OW, O]`. `padding` zeros surround the image first.
    #[track_caller]
    pub fn conv(self, weight: Self, bias: Option<Self>, stride: usize, padding: usize) -> Self {
        let [height, width, channels] = self.shape.image();
        let outputs = weight.dims().last().copied().unwrap_or(1);
        let fits = !weight.shape.is_batched()
            && matches!(*weight.dims(), [_, _, inputs, _] if inputs == channels)
            && bias.is_none_or(|bias| bias.shape == Shape::new(false, &[outputs]));
        assert!(
            fits,
            "conv takes [batch, H, W, C], [KH, KW, C, O] and [O], not {}, {} and {:?}",
            self.shape,
            weight.shape,
            bias.map(Self::shape),
        );

        let down = positions(height, Window { kernel: weight.dims()[0], stride, padding });
        let across = positions(width, Window { kernel: weight.dims()[1], stride, padding });
        let operands = [&[self.pad(padding), weight], bias.as_slice()].concat();
        trace::push(Op::Conv(stride), &operands, Shape::new(true, &[down, across, outputs]))
    }

    /// Each channel's largest value in each square of side `kernel`. Padding never wins, and on a
    /// tie the first pixel gets the gradient.
    #[track_caller]
    pub fn max_pool(self, kernel: usize, stride: usize, padding: usize) -> Self {
        let [height, width, channels] = self.shape.image();
        assert!(padding < kernel, "a pool of {kernel} could lie wholly in a padding of {padding}");

        let window = Window { kernel, stride, padding };
        let dims = [positions(height, window), positions(width, window), channels];
        trace::push(Op::Pool(window), &[self, self], Shape::new(true, &dims))
    }

    /// Each channel's mean: `[batch, H, W, C]` to `[batch, C]`.
    #[track_caller]
    pub fn spatial_mean(self) -> Self {
        let [height, width, channels] = self.shape.image();
        self.sum_leading_axes(&[channels]) / (height * width) as f32
    }

    #[track_caller]
    fn pad(self, border: usize) -> Self {
        let [height, width, channels] = self.shape.image();
        let shape = Shape::new(true, &[height + 2 * border, width + 2 * border, channels]);
        if border == 0 { self } else { trace::push(Op::Pad(border), &[self], shape) }
    }
}

/// How many places a window takes along `len` pixels.
#[track_caller]
fn positions(len: usize, Window { kernel, stride, padding }: Window) -> usize {
    assert!(stride > 0, "a stride is at least 1");
    assert!(
        kernel <= len + 2 * padding,
        "a kernel of {kernel} does not fit in {len} pixels with a padding of {padding}"
    );
    (len + 2 * padding - kernel) / stride + 1
}
