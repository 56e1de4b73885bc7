//! The whole config.

use std::collections::BTreeMap;

use rollick_env::Spaces;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::device::{Device, Precision};
use super::run::{CheckpointConfig, EvalConfig, LogConfig, StopConfig};
use super::tune::TuneConfig;
use crate::Result;
use crate::algorithm::Algo;
use crate::bonus::BonusConfig;
use crate::context::{Context, Family};
use crate::learning::OptimizerConfig;
use crate::network::{AddOns, Model, NetworkConfig, NoiseConfig, PolicySpec};
use crate::regularizer::RegularizerConfig;
use crate::settings::{EnvConfig, Settings, check};
use crate::train::off_policy::{AdviceConfig, HerConfig};
use crate::train::on_policy::TaskEmbedding;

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
    /// Threads to compute on; it never changes a result. By default, one for each core up to 8,
    /// and only one for as long as that measures faster.
    pub threads: Option<usize>,
    /// Where to train: `cpu`; `gpu`; or `gpu:NAME` for the adapter with that text in its name.
    pub device: Device,
    /// `bfloat16` trains wide networks faster, on processors with AVX-512 BF16.
    #[serde(skip_serializing_if = "Precision::is_default")]
    pub precision: Precision,
    /// A saved policy or run folder whose weights the run starts with. It also gives the network's
    /// settings, where they are left out.
    pub start_from: Option<String>,
    /// The environment, and what is done to its observations and rewards.
    pub env: EnvConfig,
    /// The learning algorithm.
    pub algo: Algo,
    /// The actor and the critic.
    pub network: NetworkConfig,
    /// Another update rule than the algorithm's own. It is on when this table is present.
    pub optimizer: Option<OptimizerConfig>,
    /// Exploration for continuous off-policy learners.
    #[serde(deserialize_with = "NoiseConfig::read", skip_serializing_if = "NoiseConfig::is_unset")]
    pub noise: NoiseConfig,
    /// Exploration bonuses. Each is on when its table is present.
    #[serde(skip_serializing_if = "BonusConfig::is_unset")]
    pub bonus: BonusConfig,
    /// Regularisers. Each is on when its table is present.
    #[serde(skip_serializing_if = "RegularizerConfig::is_unset")]
    pub regularizer: RegularizerConfig,
    /// Losses in PyTorch, each as `NAME = "file.py:function"`. The name of one of the algorithm's
    /// own terms replaces that term, and any other is added to the policy's loss.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub losses: BTreeMap<String, String>,
    /// One policy for all of `env.tasks`, told which by a learned latent. It is on when this table
    /// is present.
    pub task_embedding: Option<TaskEmbedding>,
    /// A teacher for DQN. It is on when this table is present.
    pub advice: Option<AdviceConfig>,
    /// Hindsight replay, for an off-policy algorithm on a task with goals. It is on when this table
    /// is present.
    pub her: Option<HerConfig>,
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
            precision: Precision::Float32,
            start_from: None,
            env: EnvConfig::default(),
            algo: Algo::default(),
            network: NetworkConfig::default(),
            optimizer: None,
            noise: NoiseConfig::default(),
            bonus: BonusConfig::default(),
            regularizer: RegularizerConfig::default(),
            losses: BTreeMap::new(),
            task_embedding: None,
            advice: None,
            her: None,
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
        if let (Some(own), Some(stored)) =
            (&mut self.bonus.drop_bottleneck, &stored.bonus.drop_bottleneck)
            && own.nearest.is_none()
        {
            (own.mode, own.comparisons) = (stored.mode, stored.comparisons);
            own.nearest = stored.nearest;
        }

        let (env, stored) = (&mut self.env, &stored.env);
        if env.is_scaling_open() {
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

    /// What a method is told of this run.
    pub(crate) fn context(&self) -> Result<Context<'_>> {
        let (algo, family) = (self.algo.name(), self.algo.algorithm()?.family());
        Ok(Context {
            seed: self.seed,
            steps: self.steps,
            env: &self.env,
            network: &self.network,
            algo,
            family,
        })
    }

    /// The description of the policy that this run trains.
    pub(crate) fn policy_spec(&self, spaces: Spaces) -> Result<PolicySpec> {
        let algorithm = self.algo.algorithm()?;
        let model = algorithm.network().model;
        Ok(PolicySpec {
            algo: self.algo.name().to_owned(),
            env: self.env.for_acting(),
            network: self.network.clone(),
            spaces,
            model,
            has_critic: algorithm.family() != Family::Imitation && model != Model::Module,
            noise: self.noise.clone(),
            add_ons: AddOns {
                embedding: self.task_embedding.as_ref().map(TaskEmbedding::shape),
                ..self.regularizer.add_ons()
            },
            has_met_masks: false,
            has_masks_on_reset: false,
        })
    }

    /// The threads to compute on.
    #[doc(hidden)]
    pub fn thread_count(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
        self.threads.unwrap_or_else(cores)
    }
}

impl From<&Config> for Settings {
    fn from(config: &Config) -> Self {
        let table = Table::try_from(config).expect("every setting has a TOML form");
        let mut settings = Self::from_table(table);
        if config.env.is_scaling_open() {
            settings.remove("env.normalize_obs");
        }
        settings
    }
}
