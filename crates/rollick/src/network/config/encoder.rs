//! The encoders that a config can name.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::layers::{Convolution, Layer, Pooling};
use crate::settings::word_source_or;

/// What reads the observations, before any memory and the hidden layers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Encoder {
    /// Nothing: the hidden layers read every number.
    Mlp,
    /// 16 filters of 3×3, then a dense layer of 128.
    SmallCnn,
    /// The three convolutions and dense layer of 512 of Mnih et al. 2015.
    NatureCnn,
    /// The 15 convolutions and dense layer of 256 of Espeholt et al. 2018.
    ImpalaCnn,
    /// A list of layers.
    #[serde(untagged)]
    Layers(Vec<Layer>),
    /// A PyTorch module, as `package.module:Class` or `file.py:Class`.
    #[serde(untagged)]
    Module(String),
}

impl<'de> Deserialize<'de> for Encoder {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let words = [
            ("mlp", Self::Mlp),
            ("small_cnn", Self::SmallCnn),
            ("nature_cnn", Self::NatureCnn),
            ("impala_cnn", Self::ImpalaCnn),
        ];
        word_source_or(deserializer, &words, Self::Module, "a list of layers", Self::Layers)
    }
}

impl Encoder {
    pub(crate) fn needs_image(&self) -> bool {
        self.layers().iter().any(Layer::needs_image)
    }

    pub(crate) fn starts_with_a_module(&self) -> bool {
        matches!(self.layers().first(), Some(Layer::Module(_)))
    }

    pub(crate) fn layers(&self) -> Vec<Layer> {
        use Layer::{Linear, MaxPool, Relu, Residual};
        let conv = |channels, kernel, stride, padding| {
            Layer::Conv(Convolution { channels, kernel, stride, padding })
        };

        match self {
            Self::Mlp => Vec::new(),
            Self::SmallCnn => vec![conv(16, 3, 1, 0), Relu, Linear(128), Relu],
            Self::NatureCnn => {
                [conv(32, 8, 4, 0), conv(64, 4, 2, 0), conv(64, 3, 1, 0), Linear(512)]
                    .into_iter()
                    .flat_map(|layer| [layer, Relu])
                    .collect()
            }
            Self::ImpalaCnn => {
                let pool = Pooling { kernel: 3, stride: Some(2), padding: 1 };
                let stage = |channels| [conv(channels, 3, 1, 1), MaxPool(pool), Residual, Residual];
                [16, 32, 32].into_iter().flat_map(stage).chain([Relu, Linear(256), Relu]).collect()
            }
            Self::Layers(layers) => layers.clone(),
            Self::Module(source) => vec![Layer::Module(source.clone())],
        }
    }
}
