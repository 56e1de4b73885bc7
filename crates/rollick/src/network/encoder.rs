//! Encoders: from an observation's leaves to one tensor of features.

use std::collections::BTreeMap;

use rollick_graph::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::builder::{Builder, Dense};
use super::encoding::Encoding;
use super::image::Image;
use super::layers::{Convolution, Layer, Pooling};
use super::stack::Stack;
use crate::Result;
use crate::config::{check, word_or};

/// The smallest side that the Nature CNN's three kernels fit.
const NATURE_SIDE: usize = 36;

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
}

impl<'de> Deserialize<'de> for Encoder {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let words = [
            ("mlp", Self::Mlp),
            ("small_cnn", Self::SmallCnn),
            ("nature_cnn", Self::NatureCnn),
            ("impala_cnn", Self::ImpalaCnn),
        ];
        word_or(deserializer, &words, "a list of layers", Self::Layers)
    }
}

impl Encoder {
    /// The largest of the plain CNNs that fits.
    pub(super) fn suiting(image: &Image) -> Self {
        match image.height.min(image.width) {
            NATURE_SIDE.. => Self::NatureCnn,
            3.. => Self::SmallCnn,
            _ => Self::Mlp,
        }
    }

    pub(super) fn needs_image(&self) -> bool {
        self.layers().iter().any(Layer::needs_image)
    }

    pub(super) fn layers(&self) -> Vec<Layer> {
        use Layer::{Linear, Relu, Residual};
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
                let pool = Layer::MaxPool(Pooling { kernel: 3, stride: Some(2), padding: 1 });
                let stage = |channels| [conv(channels, 3, 1, 1), pool, Residual, Residual];
                [16, 32, 32].into_iter().flat_map(stage).chain([Relu, Linear(256), Relu]).collect()
            }
            Self::Layers(layers) => layers.clone(),
        }
    }
}

/// Whether the leaf at `path` is, or lies under, a key such as `arm` or `arm.joints`.
pub fn lies_under(path: &str, key: &str) -> bool {
    let below = path.strip_prefix("obs.").and_then(|path| path.strip_prefix(key));
    below.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether the leaf at `path` lies under one of the keys. No list of keys means all.
pub fn is_among(path: &str, keys: Option<&[String]>) -> bool {
    keys.is_none_or(|keys| keys.iter().any(|key| lies_under(path, key)))
}

/// The settings of one tower's encoder.
pub struct EncoderPlan<'a> {
    /// The table that they are in.
    pub table: &'a str,
    pub keys: Option<&'a [String]>,
    pub encoder: Option<&'a Encoder>,
    pub by_key: &'a BTreeMap<String, Encoder>,
}

/// Each image or key goes through layers of its own, and their joined results through more.
#[derive(Clone)]
pub struct Branches {
    branches: Vec<(Vec<usize>, Stack)>,
    joint: Stack,
}

impl Branches {
    pub fn declare(
        builder: &mut Builder<'_>,
        name: &str,
        plan: &EncoderPlan<'_>,
        encodings: &[Encoding],
    ) -> Result<Self> {
        let setting = format!("{}.encoder", plan.table);
        let is_cnn = plan.encoder.is_some_and(Encoder::needs_image);
        let is_read = |&leaf: &usize| is_among(&encodings[leaf].path, plan.keys);
        let own_encoder = |leaf: usize| {
            plan.by_key.iter().find(|(key, _)| lies_under(&encodings[leaf].path, key))
        };

        let leaves: Vec<_> = (0..encodings.len()).filter(is_read).collect();
        let is_plain_image =
            |&leaf: &usize| encodings[leaf].image.is_some() && own_encoder(leaf).is_none();
        check::that(
            !is_cnn || leaves.iter().any(is_plain_image),
            &setting,
            "needs an image (a Box with three axes) that has no encoder of its own",
        )?;

        let mut branches = Vec::new();
        for group in
            leaves.chunk_by(|&a, &b| own_encoder(a).is_some() && own_encoder(a) == own_encoder(b))
        {
            let Encoding { path, image, .. } = &encodings[group[0]];
            let (place, setting, encoder) = match (own_encoder(group[0]), image, plan.encoder) {
                (Some((key, encoder)), ..) => {
                    (format!("obs.{key}"), format!("network.encoders.{key}"), encoder.clone())
                }
                (_, Some(image), None) => (path.clone(), setting.clone(), Encoder::suiting(image)),
                (_, Some(_), Some(cnn)) if is_cnn => (path.clone(), setting.clone(), cnn.clone()),
                _ => (path.clone(), setting.clone(), Encoder::Mlp),
            };

            let input = joined_dims(group.iter().map(|&leaf| &encodings[leaf].dims[..]));
            let name = format!("{name}.{place}");
            let stack = Stack::declare(builder, &name, &setting, &encoder.layers(), &input)?;
            branches.push((group.to_vec(), stack));
        }

        let input = joined_dims(branches.iter().map(|(_, stack)| &stack.output[..]));
        let layers = plan.encoder.filter(|_| !is_cnn).map_or_else(Vec::new, Encoder::layers);
        let joint = Stack::declare(builder, &format!("{name}.encoder"), &setting, &layers, &input)?;
        Ok(Self { branches, joint })
    }

    /// The shape of the features.
    pub fn output(&self) -> &[usize] {
        &self.joint.output
    }

    pub fn reads(&self, leaf: usize) -> bool {
        self.branches.iter().any(|(leaves, _)| leaves.contains(&leaf))
    }

    pub fn dense_layers(&mut self) -> impl Iterator<Item = &mut Dense> {
        let stacks = self.branches.iter_mut().map(|(_, stack)| stack);
        stacks.chain([&mut self.joint]).flat_map(Stack::dense_layers)
    }

    /// The channels of all the feature maps that [`Branches::forward`] gives.
    pub fn map_channels(&self) -> usize {
        self.branches.iter().filter_map(|(_, stack)| stack.map_channels).sum()
    }

    /// Takes the encoded leaves, and adds each CNN's last feature map to `maps`.
    pub fn forward(&self, leaves: &[Tensor], maps: &mut Vec<Tensor>) -> Tensor {
        let features = self.branches.iter().map(|(own, stack)| {
            stack.forward(join(own.iter().map(|&leaf| leaves[leaf]).collect()), maps)
        });
        self.joint.forward(join(features.collect()), maps)
    }
}

/// The parts as one vector. A part that is alone keeps its shape, so an image stays an image.
pub fn join(parts: Vec<Tensor>) -> Tensor {
    match parts[..] {
        [alone] => alone,
        _ => Tensor::concat(&parts.into_iter().map(Tensor::flatten).collect::<Vec<_>>()),
    }
}

/// Number `i` of the result's last axis is number `order[i]` of that of `x`.
pub fn permuted(x: Tensor, order: &[usize]) -> Tensor {
    let runs = order.chunk_by(|a, b| a + 1 == *b).map(|run| x.slice(run[0], run.len()));
    Tensor::concat(&runs.collect::<Vec<_>>())
}

/// The shape of features once `more` numbers have joined them.
pub fn widened(dims: &[usize], more: usize) -> Vec<usize> {
    if more == 0 { dims.into() } else { joined_dims([dims, &[more]].into_iter()) }
}

fn joined_dims<'a>(parts: impl Iterator<Item = &'a [usize]>) -> Vec<usize> {
    match parts.collect::<Vec<_>>()[..] {
        [alone] => alone.into(),
        ref several => vec![several.iter().map(|dims| dims.iter().product::<usize>()).sum()],
    }
}
