//! Feature extractors: from an observation's leaves to one tensor of features.

use rollick_graph::Tensor;

use super::builder::Builder;
use super::config::{Encoder, EncoderPlan};
use super::dense::Dense;
use super::distribution::Normal;
use super::encoding::Encoding;
use super::latent::Latent;
use super::spec::LatentShape;
use super::stack::{Leaves, Stack};
use crate::Result;
use crate::settings::check;

/// Whether the leaf at `path` is, or lies under, a key such as `arm` or `arm.joints`.
pub fn lies_under(path: &str, key: &str) -> bool {
    let below = path.strip_prefix("obs.").and_then(|path| path.strip_prefix(key));
    below.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether the leaf at `path` lies under one of the keys. No list of keys means all.
pub fn is_among(path: &str, keys: Option<&[String]>) -> bool {
    keys.is_none_or(|keys| keys.iter().any(|key| lies_under(path, key)))
}

/// Each image or key goes through layers of its own, and their joined results through more.
#[derive(Clone)]
pub struct FeatureExtractor {
    branches: Vec<(Vec<usize>, Stack)>,
    joint: Stack,
    bottleneck: Option<Latent>,
}

impl FeatureExtractor {
    pub fn declare(
        builder: &mut Builder<'_>,
        name: &str,
        plan: &EncoderPlan<'_>,
        encodings: &[Encoding],
        bottleneck: Option<LatentShape>,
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

        let under = |root: String, leaves: &[usize]| Leaves {
            root,
            encodings: leaves.iter().map(|&leaf| &encodings[leaf]).collect(),
        };
        let (mut branches, mut are_bare) = (Vec::new(), true);
        for group in
            leaves.chunk_by(|&a, &b| own_encoder(a).is_some() && own_encoder(a) == own_encoder(b))
        {
            let Encoding { path, image, .. } = &encodings[group[0]];
            let (place, setting, encoder) = match (own_encoder(group[0]), image, plan.encoder) {
                (Some((key, encoder)), ..) => {
                    (format!("obs.{key}"), format!("network.encoders.{key}"), encoder.clone())
                }
                (_, Some(image), None) => (path.clone(), setting.clone(), image.usual_encoder()),
                (_, Some(_), Some(cnn)) if is_cnn => (path.clone(), setting.clone(), cnn.clone()),
                _ => (path.clone(), setting.clone(), Encoder::Mlp),
            };

            let input = joined_dims(group.iter().map(|&leaf| &encodings[leaf].dims[..]));
            let (name, own) = (format!("{name}.{place}"), Some(under(place, group)));
            let layers = plan.layers_of(&encoder);
            let stack = Stack::declare(builder, &name, &setting, &layers, &input, own)?;
            are_bare &= encoder == Encoder::Mlp;
            branches.push((group.to_vec(), stack));
        }

        let input = joined_dims(branches.iter().map(|(_, stack)| &stack.output[..]));
        let layers =
            plan.encoder.filter(|_| !is_cnn).map_or_else(Vec::new, |own| plan.layers_of(own));
        let (name, all) =
            (format!("{name}.encoder"), are_bare.then(|| under("obs".into(), &leaves)));
        let joint = Stack::declare(builder, &name, &setting, &layers, &input, all)?;
        let bottleneck = bottleneck.map(|shape| Latent::declare(builder, shape, &joint.output));
        Ok(Self { branches, joint, bottleneck })
    }

    /// The shape of the features.
    pub fn output(&self) -> &[usize] {
        self.bottleneck.as_ref().map_or(&self.joint.output, |own| std::slice::from_ref(&own.size))
    }

    pub fn reads(&self, leaf: usize) -> bool {
        self.branches.iter().any(|(leaves, _)| leaves.contains(&leaf))
    }

    pub fn dense_layers(&mut self) -> impl Iterator<Item = &mut Dense> {
        let stacks = self.branches.iter_mut().map(|(_, stack)| stack);
        stacks.chain([&mut self.joint]).flat_map(Stack::dense_layers)
    }

    /// The shapes of the feature maps that [`FeatureExtractor::forward`] gives.
    pub fn map_dims(&self) -> impl Iterator<Item = [usize; 3]> {
        self.branches.iter().filter_map(|(_, stack)| stack.map_dims)
    }

    /// Takes the encoded leaves and any noise for the bottleneck, and adds each CNN's last feature
    /// map to `maps`.
    pub fn forward(
        &self,
        leaves: &[Tensor],
        noise: Option<Tensor>,
        maps: &mut Vec<Tensor>,
    ) -> Tensor {
        let features = self.encode(leaves, maps);
        self.bottleneck.map_or(features, |latent| latent.forward(features, noise))
    }

    /// The distribution of its bottleneck, if that is stochastic.
    pub fn bottleneck(&self, leaves: &[Tensor]) -> Option<Normal> {
        self.bottleneck?.distribution(self.encode(leaves, &mut Vec::new()))
    }

    fn encode(&self, leaves: &[Tensor], maps: &mut Vec<Tensor>) -> Tensor {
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
