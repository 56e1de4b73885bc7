//! One config type serves TOML, flags, Python keywords and the JSON Schema.
//!
//! [`Settings`] gathers values and remembers where each came from; [`Settings::resolve`] turns them
//! into a checked [`Config`]. A method's own table is defined beside the method.

mod algo;
pub(crate) mod check;
mod count;
mod device;
mod env;
pub(crate) mod from_value;
mod reader;
mod run;
mod schedule;
mod schema;
mod settings;
mod spelling;
mod tasks;
mod tune;
mod word_or;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use algo::{Declared, Family};
pub(crate) use count::count;
pub(crate) use from_value::from_value;
pub(crate) use schedule::Clock;
pub(crate) use spelling::suggestion;
pub(crate) use word_or::word_or;

use crate::Result;

pub use algo::Algo;
pub use device::Device;
pub use env::{EnvConfig, Source};
pub use run::{CheckpointConfig, EvalConfig, LogConfig, StopConfig};
pub use schedule::{Schedule, Supplied};
pub use settings::Settings;
pub use tasks::EvalEnvConfig;
pub use tune::TuneConfig;
#[doc(hidden)]
pub use {
    count::parse_count,
    schema::{keys, schema},
    tune::{Candidates, Dimension},
};

pub use crate::bonus::tables::*;
pub use crate::imitation::Bc;
pub use crate::network::NafPolicy;
pub use crate::network::config::{
    Activation, Channels, Convolution, Critic, CriticConfig, Encoder, Layer, MemoryConfig,
    MemoryKind, NetworkConfig, NoiseConfig, NoiseKind, OutputConfig, Pooling,
};
pub use crate::off_policy::{
    AdviceConfig, AskRule, Ddpg, Dqn, Interval, Naf, NafBaseline, Rdpg, Sac, Td3, Tuned,
};
pub use crate::on_policy::{
    A2c, AdvantageScope, CriticTarget, EntropyEstimate, EntropyMode, Objective, Ppo, TaskEmbedding,
    Trpo, Vpg,
};
pub use crate::regularizer::{
    Bottleneck, BottleneckNoise, Flip, Mirror, MirrorLoss, MixMode, Mixreg, Randomize,
    RegularizerConfig,
};

/// Every setting of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// Environment steps to train for, over all copies. The last rollout or step is finished,
    /// so a run may take a few more.
    pub steps: u64,
    /// The seed from which every random stream is derived.
    pub seed: u64,
    /// Threads to compute on; by default one for each core, up to 8. It never changes a result.
    pub threads: Option<usize>,
    /// Where to train: `cpu`; `gpu`; or `gpu:NAME` for the adapter with that text in its name.
    pub device: Device,
    /// A saved policy or run folder whose weights the run starts with. It also gives the network's
    /// settings, where they are left out.
    pub start_from: Option<String>,
    /// The environment, and what is done to its observations and rewards.
    pub env: EnvConfig,
    /// The learning algorithm.
    pub algo: Algo,
    /// The actor and the critic.
    pub network: NetworkConfig,
    /// Exploration for continuous off-policy learners.
    #[serde(deserialize_with = "NoiseConfig::read", skip_serializing_if = "NoiseConfig::is_unset")]
    pub noise: NoiseConfig,
    /// Exploration bonuses. Each is on when its table is present.
    #[serde(skip_serializing_if = "BonusConfig::is_unset")]
    pub bonus: BonusConfig,
    /// Regularisers. Each is on when its table is present.
    #[serde(skip_serializing_if = "RegularizerConfig::is_unset")]
    pub regularizer: RegularizerConfig,
    /// One policy for all of `env.tasks`, told which by a learned latent. It is on when this table
    /// is present.
    pub task_embedding: Option<TaskEmbedding>,
    /// A teacher for DQN. It is on when this table is present.
    pub advice: Option<AdviceConfig>,
    /// Periodic evaluation, which keeps the best policy. It is on when this table is present.
    pub eval: Option<EvalConfig>,
    /// Reasons to finish before `steps`, checked after each update.
    pub stop: StopConfig,
    /// What the run folder records.
    pub log: LogConfig,
    /// When the run is saved, besides at its start and end.
    pub checkpoint: CheckpointConfig,
    /// What `rollick tune` searches, and how. Training leaves it aside.
    pub tune: Option<TuneConfig>,
    /// A hash of the Python objects that the run was given, by which a report tells runs apart.
    /// Rollick sets it, and it never changes a result.
    pub fingerprint: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            steps: 100_000,
            seed: 0,
            threads: None,
            device: Device::Cpu,
            start_from: None,
            env: EnvConfig::default(),
            algo: Algo::default(),
            network: NetworkConfig::default(),
            noise: NoiseConfig::default(),
            bonus: BonusConfig::default(),
            regularizer: RegularizerConfig::default(),
            task_embedding: None,
            advice: None,
            eval: None,
            stop: StopConfig::default(),
            log: LogConfig::default(),
            checkpoint: CheckpointConfig::default(),
            tune: None,
            fingerprint: None,
        }
    }
}

impl Config {
    /// Checks ranges and combinations that do not depend on the environment's spaces.
    pub fn validate(&self) -> Result<()> {
        check::count("steps", self.steps)?;
        check::within("seed", self.seed, 0..=check::MAX_COUNT)?;
        self.threads.map_or(Ok(()), |threads| check::within("threads", threads, 1..=1_024))?;

        self.env.validate()?;
        self.algo.validate(self)?;
        self.network.validate()?;
        self.bonus.validate(self.algo.family() == Family::OnPolicy)?;
        self.regularizer.validate(self)?;
        self.task_embedding.as_ref().map_or(Ok(()), |embedding| embedding.validate(self))?;
        self.advice.as_ref().map_or(Ok(()), |advice| advice.validate(&self.algo))?;
        self.eval.as_ref().map_or(Ok(()), EvalConfig::validate)?;
        self.stop.validate(self.eval.is_some())?;
        self.log.validate()?;
        self.tune.as_ref().map_or(Ok(()), TuneConfig::validate)?;
        self.checkpoint.validate()
    }

    /// The config as a file, from which training repeats the run.
    pub fn to_toml(&self) -> String {
        Settings::from(self).to_toml()
    }

    /// Refuses ids that were read from a saved file, if making them would import a module.
    /// `is_named` says whether the user has given a key again.
    #[doc(hidden)]
    pub fn ensure_safe_to_load(&self, is_named: impl Fn(&str) -> bool) -> Result<()> {
        let (for_scoring, trusts_id) = (self.for_evaluation().env, is_named("env.id"));
        if !trusts_id {
            self.env.ensure_imports_nothing()?;
        }

        let is_trusted = is_named("eval.env.id") || (trusts_id && for_scoring.id == self.env.id);
        check::that(
            is_trusted || for_scoring.ensure_imports_nothing().is_ok(),
            "eval.env.id",
            format_args!(
                "is stored as {:?}, which would import a module; if you trust that module, set \
                 the id again yourself, and else set eval to \"none\"",
                for_scoring.id
            ),
        )
    }

    /// Takes from a stored run what was chosen for it, rather than set by the user.
    pub(crate) fn keep_choices(&mut self, stored: &Self) {
        self.read_as_format_1(stored.env.is_format_1);
        let (env, stored) = (&mut self.env, &stored.env);
        if env.chooses_scaling && !env.normalize_obs {
            env.normalize_obs = stored.normalize_obs;
            env.chooses_scaling = stored.chooses_scaling;
        }
    }

    pub(crate) fn read_as_format_1(&mut self, is_format_1: bool) {
        (self.env.is_format_1, self.network.is_format_1) = (is_format_1, is_format_1);
    }

    /// These settings with the environment that policies are scored on.
    pub(crate) fn for_evaluation(&self) -> Self {
        let changes = self.eval.as_ref().and_then(|eval| eval.env.as_ref());
        let env = changes.map_or_else(|| self.env.clone(), |changes| changes.apply(&self.env));
        Self { env, ..self.clone() }
    }

    /// The config without the settings of bonuses that a trained agent may change.
    pub(crate) fn without_bonus_weights(&self) -> Self {
        Self { bonus: self.bonus.unweighted(), ..self.clone() }
    }

    pub(crate) fn thread_count(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
        self.threads.unwrap_or_else(cores)
    }
}
