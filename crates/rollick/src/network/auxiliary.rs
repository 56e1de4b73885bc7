//! Networks beside the policy, such as a bonus's. They read every leaf, and have no memory.

use std::collections::BTreeMap;

use rollick_env::{Leaf, Space};
use rollick_graph::{Tensor, Variable};

use super::builder::Builder;
use super::config::{Encoder, EncoderPlan, Layer, NetworkConfig};
use super::dense::{Dense, WeightNoise};
use super::encoder::FeatureExtractor;
use super::encoding::{Encoding, Standardizer};
use super::image::Image;
use super::module::Observed;
use super::preprocessor::Preprocessor;
use super::stack::Leaves;
use crate::Result;
use crate::settings::EnvConfig;

/// The bound on a standardised number.
const CLIP: f64 = 5.0;

/// The kind of observation, by which defaults are sized. Of several images, the smallest decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObservationKind {
    Vector,
    SmallImage,
    LargeImage,
}

impl ObservationKind {
    pub fn of(observation: &Space, config: &NetworkConfig) -> Self {
        let leaves = observation.leaves("obs").into_iter();
        let kinds = leaves.filter_map(|(_, leaf)| Image::of(leaf, config)).map(|image| match image
            .usual_encoder()
        {
            Encoder::NatureCnn => Self::LargeImage,
            Encoder::SmallCnn => Self::SmallImage,
            _ => Self::Vector,
        });
        kinds.min().unwrap_or(Self::Vector)
    }
}

/// How raw leaves become floats.
#[derive(Clone)]
pub struct Encodings(Vec<Encoding>);

impl Encodings {
    /// The policy's own way.
    pub fn of(preprocessor: &Preprocessor) -> Self {
        Self(preprocessor.encodings.clone())
    }

    /// Standardises quantities by statistics of its own, whatever the policy does.
    pub fn standardized(
        builder: &mut Builder<'_>,
        observation: &Space,
        frame_stack: usize,
        config: &NetworkConfig,
    ) -> Self {
        let env = EnvConfig { frame_stack, normalize_obs: true, clip_obs: CLIP, ..<_>::default() };
        Self(Encoding::declare_each(builder, observation, &env, config, |_, _| false))
    }

    /// For a PyTorch module, which may look its integers up in a table.
    pub fn for_module(
        builder: &mut Builder<'_>,
        observation: &Space,
        (frame_stack, normalize_obs): (usize, bool),
        config: &NetworkConfig,
    ) -> Self {
        let env = EnvConfig { frame_stack, normalize_obs, clip_obs: CLIP, ..<_>::default() };
        let stays_raw = |_: &str, leaf: &Leaf| !leaf.dtype.is_float();
        Self(Encoding::declare_each(builder, observation, &env, config, stays_raw))
    }

    pub fn observed(&self) -> Observed {
        Leaves::describe_all(&self.0)
    }

    pub fn standardizers(&self) -> impl Iterator<Item = Standardizer> {
        self.0.iter().filter_map(Encoding::standardizer)
    }

    pub fn encode(&self, leaves: &[Tensor]) -> Vec<Tensor> {
        self.0.iter().zip(leaves).map(|(leaf, &x)| leaf.forward(x)).collect()
    }
}

/// An encoder and a linear layer: from encoded leaves to one vector.
#[derive(Clone)]
pub struct Embedder {
    pub width: usize,
    encoder: FeatureExtractor,
    projection: Option<Dense>,
}

impl Embedder {
    /// With 0 `features` there is no linear layer. Errors blame the `encoder` key of `table`.
    pub fn declare(
        builder: &mut Builder<'_>,
        (table, name): (&str, &str),
        encodings: &Encodings,
        encoder: Option<&Encoder>,
        features: usize,
    ) -> Result<Self> {
        let layers = encoder.map_or_else(Vec::new, Encoder::layers);
        Layer::validate_all(&layers, &format!("{table}.encoder"))?;

        let by_key = &BTreeMap::new();
        let plan = EncoderPlan { table, keys: None, encoder, by_key, layer_norm: false };
        let encoder = FeatureExtractor::declare(builder, name, &plan, &encodings.0, None)?;
        let encoded = encoder.output().iter().product();
        Ok(Self {
            width: if features > 0 { features } else { encoded },
            projection: (features > 0)
                .then(|| builder.dense(&format!("{name}.features"), encoded, features, 1.0)),
            encoder,
        })
    }

    /// Makes every dense layer a noisy one, and returns the factors that are drawn for them.
    pub fn add_noise(&mut self, builder: &mut Builder<'_>) -> Vec<Variable> {
        let mut factors = Vec::new();
        for dense in self.encoder.dense_layers().chain(&mut self.projection) {
            dense.noise = Some(WeightNoise::factorised(builder, dense, &mut factors));
        }
        factors
    }

    /// `[batch, width]`
    pub fn forward(&self, leaves: &[Tensor]) -> Tensor {
        let encoded = self.encoder.forward(leaves, None, &mut Vec::new()).flatten();
        self.projection.map_or(encoded, |projection| projection.forward(encoded))
    }
}
