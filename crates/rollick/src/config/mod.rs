//! One config type serves TOML, flags, Python keywords and the JSON Schema.
//!
//! [`Settings`] gathers values and remembers where each came from; [`Settings::resolve`] turns them
//! into a checked [`Config`]. A method's own table is defined beside the method.

mod algo;
mod device;
mod resolve;
mod root;
mod rules;
mod run;
mod schema;
mod search;
mod tune;

pub(crate) use algo::Declared;

pub use algo::Algo;
pub use device::Device;
pub use root::Config;
pub use run::{CheckpointConfig, EvalConfig, EvalEnvConfig, LogConfig, StopConfig};
#[doc(hidden)]
pub use schema::{keys, schema};
pub use tune::TuneConfig;
#[doc(hidden)]
pub use tune::{Candidates, Dimension};

pub use crate::bonus::tables::*;
pub use crate::imitation::Bc;
pub use crate::network::NafPolicy;
pub use crate::network::config::{
    Activation, Channels, Convolution, Critic, CriticConfig, Encoder, Layer, MemoryConfig,
    MemoryKind, NetworkConfig, NoiseConfig, NoiseKind, OutputConfig, Pooling,
};
pub use crate::off_policy::{AdviceConfig, AskRule, Ddpg, Dqn, Naf, NafBaseline, Rdpg, Sac, Td3};
pub use crate::on_policy::{
    A2c, AdvantageScope, CriticTarget, EntropyEstimate, EntropyMode, Objective, Ppo, TaskEmbedding,
    Trpo, Vpg,
};
pub use crate::regularizer::{
    Bottleneck, BottleneckNoise, Flip, Mirror, MirrorLoss, MixMode, Mixreg, Randomize,
    RegularizerConfig,
};
#[doc(hidden)]
pub use crate::settings::parse_count;
pub use crate::settings::{EnvConfig, Interval, Schedule, Settings, Source, Supplied, Tuned};
