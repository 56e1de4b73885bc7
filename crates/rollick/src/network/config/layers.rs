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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// Self-attention between the rows of its input, such as objects, or an image's positions.
    Attention(Attention),
    /// A PyTorch module, as `package.module:Class` or `file.py:Class`.
    Module(String),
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

/// A dense layer and ReLU on each row, with the rows' multi-head attention to each other added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Attention {
    /// The numbers in each row of the result.
    pub width: usize,
    /// The heads, which share the width equally.
    #[serde(default = "one")]
    pub heads: usize,
    /// Which rows it gives.
    #[serde(default)]
    pub output: AttentionOutput,
}

/// Which rows attention gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AttentionOutput {
    /// Every row.
    #[default]
    All,
    /// Only the first, such as the agent's own. The order of the others then plays no part.
    First,
    /// Their mean, in which order plays no part.
    Mean,
}

impl Attention {
    fn output(&self, input: &[usize]) -> Result<Vec<usize>, String> {
        let [_, .., features] = *input else {
            return Err("it gets a vector, and needs rows; put it first in an encoder of a Box \
                 with two axes, such as [objects, features]"
                .into());
        };
        let rows = input.iter().product::<usize>() / features;
        match rows.saturating_mul(rows.saturating_mul(self.heads).max(self.width)) {
            ..=MAX_FEATURES if self.output == AttentionOutput::All => Ok(vec![rows, self.width]),
            ..=MAX_FEATURES => Ok(vec![self.width]),
            size => Err(format!("it would hold {size} numbers, and the limit is {MAX_FEATURES}")),
        }
    }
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
        widths.iter().flat_map(|&width| [Layer::Linear(width), function.clone()]).collect()
    }
}

impl Layer {
    pub(crate) fn needs_image(&self) -> bool {
        self.window().is_some()
    }

    /// The layers, perhaps with layer normalisation between each product and its activation.
    pub(crate) fn normalized_if(layer_norm: bool, mut layers: Vec<Self>) -> Vec<Self> {
        for index in (1..layers.len()).rev().filter(|_| layer_norm) {
            if let [Self::Linear(_) | Self::Conv(_), Self::Relu | Self::Tanh | Self::Elu] =
                layers[index - 1..=index]
            {
                layers.insert(index, Self::LayerNorm);
            }
        }
        layers
    }

    pub(crate) fn validate_all(layers: &[Self], key: &str) -> Result<()> {
        check::that(layers.len() <= MAX_LAYERS, key, "has too many layers")?;
        layers.iter().try_for_each(|layer| layer.validate(key))
    }

    fn validate(&self, key: &str) -> Result<()> {
        if let Self::Linear(width) | Self::Conv(Convolution { channels: width, .. }) = *self {
            check::within(key, width, 1..=MAX_WIDTH)?;
        }
        if let Self::Attention(Attention { width, heads, .. }) = *self {
            check::within(key, width, 1..=MAX_WIDTH)?;
            let problem = format_args!("has {heads} heads, which must divide the width of {width}");
            check::that(width.is_multiple_of(heads), key, problem)?;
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
            _ => None,
        }
    }

    /// The shape of the result, or why this layer cannot take the input. A module's is not known.
    pub(crate) fn output(&self, input: &[usize]) -> Result<Vec<usize>, String> {
        let Some([kernel, stride, padding]) = self.window() else {
            return match *self {
                Self::Linear(width) => Ok(vec![width]),
                Self::Attention(attention) => attention.output(input),
                _ => Ok(input.into()),
            };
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
