//! The layers that a config can list, and the shapes that they give.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::settings::check;

const MAX_LAYERS: usize = 256;
const MAX_WIDTH: usize = 65_536;
const MAX_WINDOW: usize = 64;
const MAX_FEATURES: usize = 1 << 24;

/// One step of a network. Its input's size is inferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Layer {
    /// A dense layer with this many outputs. It flattens an image.
    Linear(usize),
    /// A convolution of an image.
    Conv(Convolution),
    /// The largest value in each window of an image.
    MaxPool(Pooling),
    /// IMPALA's block: an image plus its result through ReLU, 3×3, ReLU, 3×3.
    Residual,
    /// Layer normalisation; of an image, over each position's channels.
    LayerNorm,
    /// `max(x, 0)`
    Relu,
    /// `tanh x`
    Tanh,
    /// `x`, or `eˣ − 1` below 0
    Elu,
}

/// A convolution with a square kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Convolution {
    /// The channels of the result.
    pub channels: usize,
    /// The side of the kernel.
    pub kernel: usize,
    /// The distance between windows.
    #[serde(default = "one")]
    pub stride: usize,
    /// The zeros around each side.
    #[serde(default)]
    pub padding: usize,
}

/// Pooling over square windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Pooling {
    /// The side of a window.
    pub kernel: usize,
    /// The distance between windows; by default their side.
    pub stride: Option<usize>,
    /// How far windows reach beyond each side.
    #[serde(default)]
    pub padding: usize,
}

fn one() -> usize {
    1
}

/// The function after each hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activation {
    /// `tanh x`
    Tanh,
    /// `max(x, 0)`
    Relu,
    /// `x`, or `eˣ − 1` below 0
    Elu,
}

impl Activation {
    /// Dense layers of these widths, each followed by this function.
    pub(crate) fn after_each(self, widths: &[usize]) -> Vec<Layer> {
        let function = match self {
            Self::Tanh => Layer::Tanh,
            Self::Relu => Layer::Relu,
            Self::Elu => Layer::Elu,
        };
        widths.iter().flat_map(|&width| [Layer::Linear(width), function]).collect()
    }
}

impl Layer {
    pub(crate) fn needs_image(&self) -> bool {
        self.window().is_some()
    }

    pub(crate) fn validate_all(layers: &[Self], key: &str) -> Result<()> {
        check::that(layers.len() <= MAX_LAYERS, key, "has too many layers")?;
        layers.iter().try_for_each(|layer| layer.validate(key))
    }

    fn validate(&self, key: &str) -> Result<()> {
        if let Self::Linear(width) | Self::Conv(Convolution { channels: width, .. }) = *self {
            check::within(key, width, 1..=MAX_WIDTH)?;
        }
        let Some([kernel, stride, padding]) = self.window() else { return Ok(()) };
        let max_padding = match self {
            Self::MaxPool(_) => kernel / 2,
            _ => kernel.saturating_sub(1),
        };

        check::that(
            [kernel, stride].iter().all(|len| (1..=MAX_WINDOW).contains(len)),
            key,
            format_args!("needs kernels and strides from 1 to {MAX_WINDOW}"),
        )?;
        check::that(
            padding <= max_padding,
            key,
            format_args!("pads a kernel of {kernel} by {padding}; the most is {max_padding}"),
        )
    }

    /// The kernel, stride and padding of a layer that slides over an image.
    pub(crate) fn window(&self) -> Option<[usize; 3]> {
        match *self {
            Self::Conv(Convolution { kernel, stride, padding, .. }) => {
                Some([kernel, stride, padding])
            }
            Self::MaxPool(Pooling { kernel, stride, padding }) => {
                Some([kernel, stride.unwrap_or(kernel), padding])
            }
            Self::Residual => Some([3, 1, 1]),
            Self::Linear(_) | Self::LayerNorm | Self::Relu | Self::Tanh | Self::Elu => None,
        }
    }

    /// The shape of the result, or why this layer cannot take the input.
    pub(crate) fn output(&self, input: &[usize]) -> Result<Vec<usize>, String> {
        let Some([kernel, stride, padding]) = self.window() else {
            return Ok(if let Self::Linear(width) = *self { vec![width] } else { input.into() });
        };
        let [height, width, channels] = *input else {
            return Err("it gets a vector, and needs an image (a Box with three axes); a network \
                 with memory or several inputs takes its convolutions in `encoder`"
                .into());
        };
        if height.min(width) + 2 * padding < kernel {
            return Err(format!(
                "the image is too small, {height}×{width} by then, for a kernel of {kernel}; use \
                 \"small_cnn\", \"mlp\" or layers of your own"
            ));
        }

        let slide = |len: usize| (len + 2 * padding - kernel) / stride + 1;
        let channels = if let Self::Conv(conv) = self { conv.channels } else { channels };
        match slide(height) * slide(width) * channels {
            ..=MAX_FEATURES => Ok(vec![slide(height), slide(width), channels]),
            size => Err(format!("it would give {size} numbers, and the limit is {MAX_FEATURES}")),
        }
    }
}
