//! What every network starts from: the spaces, and how each leaf of an observation is read.

use rollick_env::{Space, Spaces};
use rollick_graph::Tensor;

use super::builder::Builder;
use super::encoding::{Encoding, Standardizer};
use super::image::Image;
use super::inputs::{Encoded, Inputs};
use super::module::Observed;
use super::slices::slicer;
use super::spec::PolicySpec;
use super::stack::Leaves;
use crate::{Error, Result};

/// The spaces, and how observations become floats.
#[derive(Clone)]
pub struct Preprocessor {
    /// The environment's spaces.
    pub spaces: Spaces,
    /// The same, with their keys in the order that flat lists in the config follow.
    pub(crate) as_listed: Spaces,
    /// What the network reads: the observations, with their frames stacked.
    pub input: Space,
    /// The flags in an action mask, or 0 if masks are ignored.
    pub mask_width: usize,
    pub(super) encodings: Vec<Encoding>,
}

impl Preprocessor {
    pub(crate) fn declare(builder: &mut Builder<'_>, spec: &PolicySpec) -> Result<Self> {
        let PolicySpec { spaces, env, network, .. } = spec;
        spaces
            .observation
            .validate("obs")
            .and(spaces.action.validate("action"))
            .map_err(Error::Input)?;
        let input = spaces.observation.stacked(env.frame_stack);
        input.validate("obs").map_err(|problem| {
            Error::setting("env.frame_stack", format_args!("is too deep: {problem}"))
        })?;

        Ok(Self {
            spaces: spaces.clone(),
            as_listed: Spaces {
                observation: network.as_listed(&spaces.observation),
                action: network.as_listed(&spaces.action),
            },
            input,
            mask_width: if env.action_masks { spaces.action.mask_width() } else { 0 },
            encodings: Encoding::declare_all(builder, &spaces.observation, env, network)?,
        })
    }

    pub(crate) fn standardizers(&self) -> impl Iterator<Item = Standardizer> {
        self.encodings.iter().filter_map(Encoding::standardizer)
    }

    /// A sentence for each image, on how it is read.
    pub(crate) fn describe_images(&self) -> impl Iterator<Item = String> {
        self.encodings.iter().filter(|leaf| leaf.image.is_some()).map(Encoding::to_string)
    }

    /// Each image, with the number of its leaf.
    pub(crate) fn images(&self) -> impl Iterator<Item = (usize, Image)> {
        self.encodings.iter().enumerate().filter_map(|(leaf, each)| Some((leaf, each.image?)))
    }

    /// The shape of each encoded leaf.
    pub fn encoded_dims(&self) -> impl Iterator<Item = &[usize]> {
        self.encodings.iter().map(|leaf| &leaf.dims[..])
    }

    /// What a PyTorch module is told of the encoded leaves.
    pub(crate) fn observed(&self) -> Observed {
        Leaves::describe_all(&self.encodings)
    }

    /// The encoded leaves that [`Encoded::flat`] joined.
    pub(crate) fn split(&self, flat: Tensor) -> Vec<Tensor> {
        let mut next = slicer(flat);
        self.encodings.iter().map(|leaf| next(leaf.width()).reshape(&leaf.dims)).collect()
    }

    pub(crate) fn encode(&self, inputs: &Inputs) -> Encoded {
        let leaves = self.encodings.iter().zip(&inputs.leaves).map(|(leaf, &x)| leaf.forward(x));
        Encoded(Inputs { leaves: leaves.collect(), ..inputs.clone() })
    }
}
