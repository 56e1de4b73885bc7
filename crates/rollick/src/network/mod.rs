//! Networks as pieces of graph: observations in, distributions and values out.
//!
//! An observation's leaves are each turned into floats by `encoding`. A `tower` then takes them
//! through an `encoder`, a `memory` and its `layers`. The actor is a tower, and so is most any
//! `critic`.

mod actor_critic;
mod builder;
mod columns;
mod config;
mod critic;
mod distribution;
mod encoder;
mod encoding;
mod image;
mod layers;
mod memory;
mod orthogonal;
mod settling;
mod stack;
#[cfg(test)]
pub mod tests;
mod tower;

pub use actor_critic::{ActorCritic, Inputs, Prediction};
pub use columns::ObservationColumns;
pub use config::NetworkConfig;
pub use critic::{Critic, CriticConfig};
pub use distribution::{Actions, Distribution};
pub use encoder::Encoder;
pub use encoding::Standardizer;
pub use image::Channels;
pub use layers::{Activation, Convolution, Layer, Pooling};
pub use memory::{MemoryConfig, MemoryKind};
