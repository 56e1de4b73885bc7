//! One config type serves TOML, flags, Python keywords and the JSON Schema.
//!
//! [`Settings`] gathers values and remembers where each came from; [`Settings::resolve`] turns them
//! into a checked [`Config`]. A method's own table is defined beside the method.

mod device;
mod resolve;
mod root;
mod rules;
mod run;
mod schema;
mod search;
mod tune;

pub use device::{Device, Precision};
pub use root::Config;
pub use run::{CheckpointConfig, EvalConfig, EvalEnvConfig, LogConfig, StopConfig, WandbConfig};
#[doc(hidden)]
pub use schema::{keys, schema};
pub use tune::TuneConfig;
#[doc(hidden)]
pub use tune::{Candidates, Dimension};

pub use crate::algorithm::Algo;
pub use crate::algorithm::on_policy::{AdvantageScope, CriticTarget, EntropyEstimate, EntropyMode};
pub use crate::algorithm::tables::*;
pub use crate::bonus::tables::*;
pub use crate::experience::GoalSelection;
pub use crate::learning::{OptimizerConfig, OptimizerKind};
pub use crate::network::NafPolicy;
pub use crate::network::config::{
    Activation, Attention, AttentionOutput, Channels, Convolution, Critic, CriticConfig, Encoder,
    Layer, MemoryConfig, MemoryKind, NetworkConfig, NoiseConfig, NoiseKind, OutputConfig, Pooling,
};
pub use crate::regularizer::tables::*;
#[doc(hidden)]
pub use crate::settings::parse_count;
pub use crate::settings::{EnvConfig, Interval, Schedule, Settings, Source, Supplied, Tuned};
pub use crate::train::off_policy::{AdviceConfig, AskRule, HerConfig};
pub use crate::train::on_policy::TaskEmbedding;
