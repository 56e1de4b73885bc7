//! From a raw leaf of an observation to floats that a network can read, inside the graph.

use std::fmt;
use std::sync::Arc;

use rollick_env::{DType, Kind, Leaf, Space};
use rollick_graph::{Executor, Tensor, Variable};

use super::builder::Builder;
use super::config::NetworkConfig;
use super::image::Image;
use super::module::{LeafInput, Scaling};
use crate::Result;
use crate::settings::{EnvConfig, check};

/// The statistics by which one leaf is normalised: for each number, or each channel of an image.
#[derive(Clone, Copy)]
pub struct Standardizer {
    pub leaf: usize,
    /// How many numbers in a row share a statistic.
    pub run: usize,
    pub mean: Variable,
    pub deviation: Variable,
    clip: f32,
    /// For a leaf in `env.normalize_leaves`, 1 while it arrives normalised. It is never saved.
    bypass: Option<Variable>,
}

impl Standardizer {
    pub fn bypass(&self, executor: &mut dyn Executor, is_bypassed: bool) {
        self.bypass.iter().for_each(|&flag| executor.write(flag, &[is_bypassed.into()]));
    }

    fn forward(&self, x: Tensor) -> Tensor {
        let scaled = ((x - self.mean.read()) / self.deviation.read()).clamp(-self.clip, self.clip);
        self.bypass.map_or(scaled, |flag| flag.read().select(x, scaled))
    }
}

/// How one leaf is read.
#[derive(Clone)]
pub struct Encoding {
    /// Such as `obs.arm.0`.
    pub path: String,
    pub image: Option<Image>,
    /// The shape of the result: `[height, width, channels]` with every frame's channels, or flat.
    pub dims: Vec<usize>,
    /// The whole observation, with its frames stacked.
    pub observation: Arc<Space>,
    /// The leaf's shape in that.
    shape: Vec<usize>,
    scale: Scale,
}

#[derive(Clone)]
enum Scale {
    Raw,
    Pixels,
    Standardized(Box<Standardizer>),
    OneHot { counts: Vec<usize>, starts: Vec<i64> },
}

impl Encoding {
    /// An encoding for each leaf of `space`, once its frames are stacked.
    pub fn declare_all(
        builder: &mut Builder<'_>,
        space: &Space,
        env: &EnvConfig,
        config: &NetworkConfig,
    ) -> Result<Vec<Self>> {
        // A module may look its integers up in a table.
        let stays_raw =
            |path: &str, leaf: &Leaf| !leaf.dtype.is_float() && config.has_module_on(path);
        let encodings = Self::declare_each(builder, space, env, config, stays_raw);
        check::that(
            !env.normalize_obs || encodings.iter().any(|leaf| leaf.standardizer().is_some()),
            "env.normalize_obs",
            format_args!(
                "has no effect on {space}: categories, bits, pixels and the integers that a \
                 PyTorch module reads are not normalised"
            ),
        )?;
        for path in env.normalize_leaves.iter().flatten() {
            let is_box = |(own, leaf): &(String, &Leaf)| {
                own == path && matches!(leaf.kind, Kind::Box { .. })
            };
            let problem = format_args!("has {path:?}, which is no Box in obs = {space}");
            check::that(space.leaves("obs").iter().any(is_box), "env.normalize_leaves", problem)?;
        }
        Ok(encodings)
    }

    /// Leaves that `stays_raw` picks are not normalised.
    pub(super) fn declare_each(
        builder: &mut Builder<'_>,
        space: &Space,
        env: &EnvConfig,
        config: &NetworkConfig,
        stays_raw: impl Fn(&str, &Leaf) -> bool,
    ) -> Vec<Self> {
        let (frames, observation) = (env.frame_stack, Arc::new(space.stacked(env.frame_stack)));
        let declare = |(index, (path, leaf)): (usize, (String, &Leaf))| {
            let image = Image::of(leaf, config);
            let dims = match (&image, &leaf.kind) {
                (Some(image), _) => {
                    vec![image.height, image.width, frames * image.frames * image.channels]
                }
                (_, Kind::Choice { counts, .. }) => vec![frames * counts.iter().sum::<usize>()],
                _ => vec![frames * leaf.size()],
            };

            // An image of bytes that are not pixels holds codes, whose scale is anyone's guess.
            let holds_codes = image.is_some() && leaf.dtype == DType::Uint8;
            let is_listed = env.normalize_leaves.as_ref().map(|paths| paths.contains(&path));
            let is_normalized = is_listed.is_none()
                && (holds_codes || env.normalize_obs && is_unscaled(leaf, config))
                && !stays_raw(&path, leaf);
            let mut standardized = |len, run, is_listed: bool| {
                Scale::Standardized(Box::new(Standardizer {
                    leaf: index,
                    run,
                    mean: builder.statistic(&format!("{path}.mean"), len, 0.0),
                    deviation: builder.statistic(&format!("{path}.deviation"), len, 1.0),
                    clip: env.clip_obs as f32,
                    bypass: is_listed.then(|| builder.blueprint.scratch(&[])),
                }))
            };
            let scale = match &leaf.kind {
                Kind::Choice { counts, starts } => {
                    Scale::OneHot { counts: counts.repeat(frames), starts: starts.repeat(frames) }
                }
                _ if is_listed == Some(true) => standardized(frames * leaf.size(), 1, true),
                _ if image.is_some_and(|image| image.has_pixels) => Scale::Pixels,
                Kind::Box { .. } if is_normalized => match image {
                    Some(image) => standardized(image.channels, image.run(), false),
                    None => standardized(dims[0], 1, false),
                },
                Kind::Box { .. } | Kind::Binary => Scale::Raw,
            };
            let shape = (frames > 1).then_some(frames).into_iter().chain(leaf.shape.clone());
            let (shape, observation) = (shape.collect(), observation.clone());
            Self { path, image, dims, observation, shape, scale }
        };
        space.leaves("obs").into_iter().enumerate().map(declare).collect()
    }

    /// The result's axes, for a layer that tells rows apart.
    pub fn unflattened_dims(&self) -> &[usize] {
        let is_reshaped = self.image.is_some() || matches!(self.scale, Scale::OneHot { .. });
        if is_reshaped { &self.dims } else { &self.shape }
    }

    /// What a PyTorch module is told of the result.
    pub fn describe(&self) -> LeafInput {
        let (dims, axes) = match self.image {
            Some(image) => image.axes(self.width()),
            None => (vec![self.width()], vec![0]),
        };
        let scaling = match self.scale {
            Scale::Raw => Scaling::Raw,
            Scale::Pixels => Scaling::Pixels,
            Scale::Standardized(_) => Scaling::Standardized,
            Scale::OneHot { .. } => Scaling::OneHot,
        };
        LeafInput { path: self.path.clone(), scaling, dims, axes }
    }

    pub fn standardizer(&self) -> Option<Standardizer> {
        if let Scale::Standardized(own) = &self.scale { Some(**own) } else { None }
    }

    pub fn width(&self) -> usize {
        self.dims.iter().product()
    }

    /// Takes the leaf's stacked frames, flat.
    pub fn forward(&self, x: Tensor) -> Tensor {
        let arranged = |x| self.image.map_or(x, |image| image.arrange(x));
        let scaled = match &self.scale {
            Scale::Raw => arranged(x),
            Scale::Pixels => arranged(x) * 255f32.recip(),
            // A listed leaf has statistics for each number, in the space's own order.
            Scale::Standardized(own) if own.bypass.is_some() => arranged(own.forward(x)),
            Scale::Standardized(own) => own.forward(arranged(x)),
            Scale::OneHot { counts, starts } => {
                let one_hot =
                    |i: usize| (x.slice(i, 1) - starts[i] as f32).one_hot(counts[i]).flatten();
                Tensor::concat(&(0..counts.len()).map(one_hot).collect::<Vec<_>>())
            }
        };
        scaled.reshape(&self.dims)
    }
}

/// Whether a leaf holds quantities that the network reads as they are, but for `env.normalize_obs`.
pub fn is_unscaled(leaf: &Leaf, config: &NetworkConfig) -> bool {
    let is_scaled = |image: Image| image.has_pixels || leaf.dtype == DType::Uint8;
    matches!(leaf.kind, Kind::Box { .. })
        && leaf.dtype != DType::Bool
        && !Image::of(leaf, config).is_some_and(is_scaled)
}

/// What was decided about an image; nothing for another leaf.
impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = match self.scale {
            Scale::Pixels => "as pixels, divided by 255",
            Scale::Standardized(ref own) if own.bypass.is_some() => "normalised by number",
            Scale::Standardized(_) => "normalised by channel",
            Scale::Raw | Scale::OneHot { .. } => "unscaled",
        };
        self.image.map_or(Ok(()), |image| write!(f, "{} is read as {image}, {scale}", self.path))
    }
}
