//! The networks that algorithms train, as pieces of graph.
//!
//! Every actor and critic is built alike. A [`Preprocessor`] turns an observation's leaves into
//! floats. A torso takes them through a feature extractor, any memory and the hidden layers. A small
//! head then gives logits, means or values.

mod actor_critic;
mod attention;
mod auxiliary;
mod batch_norm;
pub(crate) mod bounds;
mod builder;
mod columns;
mod conditioning;
pub(crate) mod config;
mod critic;
mod defaults;
mod dense;
mod distribution;
mod encoder;
mod encoding;
mod filters;
mod image;
mod inputs;
mod interface;
mod latent;
mod memory;
mod mlp;
mod model;
mod module;
mod off_policy;
mod orthogonal;
mod preprocessor;
mod slices;
mod spec;
mod stack;
#[cfg(test)]
pub(crate) mod tests;
mod torso;
mod valuation;
pub(crate) mod variables;

pub(crate) use actor_critic::{ActorCritic, Prediction, is_single_choice, single_choice};
pub(crate) use auxiliary::{Embedder, Encodings, ObservationKind};
pub(crate) use builder::{Builder, Initializer, Start};
pub(crate) use columns::ObservationColumns;
pub(crate) use conditioning::{Chosen, Conditioning};
pub(crate) use config::{
    Activation, Channels, Convolution, Critic, Encoder, Layer, NetworkConfig, NoiseConfig,
    NoiseKind,
};
pub(crate) use distribution::{Actions, Distribution};
pub(crate) use encoder::{join, permuted};
pub(crate) use encoding::{Standardizer, is_unscaled};
pub(crate) use filters::Filters;
pub(crate) use image::Image;
pub(crate) use interface::{Network, Question};
pub(crate) use mlp::Mlp;
pub(crate) use module::{Field, FindModule, Method, Modules, Role};
pub(crate) use off_policy::{Actor, ModuleNetwork, OffPolicyNetwork, Weights};
pub(crate) use slices::slicer;
pub(crate) use spec::{AddOns, EmbeddingShape, LatentShape, MAX_DRAWS, PolicySpec};

pub use batch_norm::TrainingPass;
pub use config::NoiseDefaults;
pub use defaults::NetworkDefaults;
pub use distribution::Normal;
pub use inputs::{Encoded, Inputs};
pub use interface::NetworkOutput;
#[doc(hidden)]
pub use module::{Module, ModuleRequest};
pub use off_policy::{ActorAndCritics, Parabola, QNetwork, Quadratic, Sale};
pub use preprocessor::Preprocessor;
pub use spec::{Model, NafPolicy};
