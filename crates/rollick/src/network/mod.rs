//! Networks as pieces of graph: observations in, distributions and values out.

mod actor_critic;
mod config;
mod distribution;
mod encoding;
mod layers;
mod orthogonal;

pub use actor_critic::{ActorCritic, Prediction};
pub use config::{Activation, Critic, NetworkConfig};
pub use distribution::{Actions, Distribution};
pub use encoding::{ObservationColumns, Standardizer};
