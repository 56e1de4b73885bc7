//! Which observations are images, and how their numbers are laid out.

use std::fmt;

use rollick_env::{DType, Kind, Leaf};
use rollick_graph::Tensor;

use super::config::{Channels, Encoder, NetworkConfig};

/// The smallest side that the Nature CNN's three kernels fit.
const NATURE_SIDE: usize = 36;
/// Smaller grids of bytes may well be category codes.
const MIN_PICTURE_SIDE: usize = 32;

/// An image leaf, before `env.frame_stack`.
#[derive(Clone, Copy)]
pub struct Image {
    /// More than 1 if the environment has stacked frames itself, along a first axis.
    pub frames: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub order: Channels,
    /// Whether the numbers are brightnesses from 0 to 255.
    pub has_pixels: bool,
}

impl Image {
    /// Any leaf with three axes is an image, and so is a large enough plane of bytes. Four axes are
    /// a stack of images, if those are large enough.
    pub fn of(leaf: &Leaf, config: &NetworkConfig) -> Option<Self> {
        let is_picture =
            |a: usize, b: usize| leaf.dtype == DType::Uint8 && a.min(b) >= MIN_PICTURE_SIDE;
        let reads_stacks = !config.is_format_1 && !config.is_flat();
        let [frames, first, middle, last] = match (&leaf.kind, &leaf.shape[..]) {
            (Kind::Choice { .. }, _) => return None,
            (_, &[first, middle, last]) => [1, first, middle, last],
            (_, &[frames, first, middle, last])
                if reads_stacks && middle.min(first.max(last)) >= MIN_PICTURE_SIDE =>
            {
                [frames, first, middle, last]
            }
            (_, &[height, width]) if is_picture(height, width) => match config.channels {
                Some(Channels::First) => [1, 1, height, width],
                _ => [1, height, width, 1],
            },
            _ => return None,
        };

        let shorter_end = if first < last { Channels::First } else { Channels::Last };
        let order = config.channels.unwrap_or(shorter_end);
        let [height, width, channels] = match order {
            Channels::First => [middle, last, first],
            Channels::Last => [first, middle, last],
        };
        let holds_bits = leaf.dtype == DType::Bool || leaf.kind == Kind::Binary;
        let has_pixels = !holds_bits && config.pixels.unwrap_or(is_picture(height, width));
        Some(Self { frames, height, width, channels, order, has_pixels })
    }

    /// The largest of the plain CNNs that fits.
    pub fn usual_encoder(&self) -> Encoder {
        match self.height.min(self.width) {
            NATURE_SIDE.. => Encoder::NatureCnn,
            3.. => Encoder::SmallCnn,
            _ => Encoder::Mlp,
        }
    }

    /// How many numbers in a row belong to one channel.
    pub fn run(&self) -> usize {
        match self.order {
            Channels::First => self.height * self.width,
            Channels::Last => 1,
        }
    }

    /// The axes that [`Image::arrange`] gives `size` numbers, and the space's order of those axes.
    pub fn axes(&self, size: usize) -> (Vec<usize>, Vec<usize>) {
        let positions = self.height * self.width;
        let order = if self.order == Channels::First { [1, 2, 0] } else { [1, 0, 2] };
        (vec![positions, size / (positions * self.channels), self.channels], order.into())
    }

    /// Stacked frames as `[batch, positions, frames, channels]`.
    pub fn arrange(&self, stacked: Tensor) -> Tensor {
        let (positions, channels) = (self.height * self.width, self.channels);
        let frames = stacked.shape().size() / (positions * channels);
        let planes: &[usize] = match self.order {
            Channels::First => &[frames * channels, positions],
            Channels::Last => &[frames, positions, channels],
        };
        stacked.reshape(planes).swap_axes().reshape(&[positions, frames, channels])
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { frames, height, width, channels, .. } = self;
        if *frames > 1 {
            write!(f, "{frames} frames of ")?;
        }
        let order = if self.order == Channels::First { "first" } else { "last" };
        write!(f, "a {height}×{width} image with channels {order} ({channels})")
    }
}
