//! The `[network]` and `[noise]` tables.

mod critic;
mod encoder;
mod layers;
mod memory;
mod network;
mod noise;
mod output;

pub use critic::{Critic, CriticConfig};
pub use encoder::Encoder;
pub use layers::{Activation, Attention, AttentionOutput, Convolution, Layer, Pooling};
pub use memory::{MemoryConfig, MemoryKind};
pub use network::{Channels, EncoderPlan, NetworkConfig, TorsoPlan, TorsoVariant};
pub use noise::{NoiseConfig, NoiseDefaults, NoiseKind};
pub use output::{ACTION_HEAD_GAIN, OutputConfig};
