//! What regularisers and task embeddings add to a policy's network.

use serde::{Deserialize, Serialize};

use super::conditioning::EmbeddingShape;
use super::latent::LatentShape;
use super::layers::{Activation, Layer};
use crate::Result;
use crate::config::check;

pub const MAX_DRAWS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AddOns {
    pub bottleneck: Option<LatentShape>,
    /// The random filters that the policy averages over.
    pub filters: usize,
    pub embedding: Option<EmbeddingShape>,
}

impl AddOns {
    /// For a description that comes from a file.
    pub fn validate(&self) -> Result<()> {
        check::within("filters", self.filters, 0..=MAX_DRAWS)?;
        let of_embedding =
            self.embedding.iter().flat_map(|own| own.hidden.iter().chain([&own.size]));
        let widths: Vec<_> =
            of_embedding.copied().chain(self.bottleneck.map(|own| own.size)).collect();
        Layer::validate_all(&Activation::Tanh.after_each(&widths), "add_ons")
    }
}
