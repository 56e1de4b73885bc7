//! The tables that watch a run without changing what it learns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use crate::Result;
use crate::settings::{EnvConfig, Source, check};

/// How a policy is scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EvalConfig {
    /// Training steps between evaluations. The last update is always evaluated.
    pub every_steps: u64,
    /// Episodes in each evaluation.
    pub episodes: usize,
    /// Take the most likely action, rather than sampling.
    pub deterministic: bool,
    /// The steps after which an episode that has not ended is cut short, and reported as capped.
    pub max_steps: u64,
    /// Score only this task, or this head. By default the tasks take turns.
    pub task: Option<usize>,
    /// How the environment differs from training's.
    pub env: Option<EvalEnvConfig>,
}

impl Default for EvalConfig {
    fn default() -> Self {
        Self {
            every_steps: 10_000,
            episodes: 10,
            deterministic: true,
            max_steps: 30_000,
            task: None,
            env: None,
        }
    }
}

impl EvalConfig {
    pub(crate) fn validate(&self) -> Result<()> {
        check::count("eval.every_steps", self.every_steps)?;
        check::within("eval.episodes", self.episodes, 1..=1_000_000)?;
        let limit = self.env.as_ref().and_then(|env| env.max_episode_steps);
        check::optional_count("eval.env.max_episode_steps", limit)?;
        check::count("eval.max_steps", self.max_steps)
    }
}

/// How the environment differs when a run is scored, such as by its levels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EvalEnvConfig {
    /// An environment with the same spaces. Even under training's id, it takes none of training's
    /// keywords or time limit.
    pub id: Option<String>,
    /// Whose version of the id to use. Python's `eval_env` records an object as `"given"`.
    pub source: Option<Source>,
    /// Keywords, laid over training's.
    #[serde(skip_serializing_if = "Table::is_empty")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub kwargs: Table,
    /// Another time limit.
    pub max_episode_steps: Option<u64>,
}

impl EvalEnvConfig {
    /// Whether it stands for an object, which the program must supply.
    pub(crate) fn is_given(&self) -> bool {
        self.source == Some(Source::Given) && self.id.is_none()
    }

    pub(crate) fn apply(&self, training: &EnvConfig) -> EnvConfig {
        let Some(id) = &self.id else {
            return EnvConfig {
                source: self.source.unwrap_or(training.source),
                kwargs: training.kwargs.clone().into_iter().chain(self.kwargs.clone()).collect(),
                max_episode_steps: self.max_episode_steps.or(training.max_episode_steps),
                ..training.clone()
            };
        };

        let mut env = EnvConfig {
            id: id.clone(),
            source: self.source.filter(|&own| own != Source::Given).unwrap_or(Source::Auto),
            kwargs: self.kwargs.clone(),
            max_episode_steps: self.max_episode_steps,
            tasks: Vec::new(),
            ..training.clone()
        };
        env.tasks = env.native_tasks();
        if env.tasks.is_empty() {
            // A multi-task policy still needs to be told each task in turn.
            env.tasks = vec![Table::new(); training.tasks.len()];
        }
        env
    }
}

/// Reasons to finish early.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct StopConfig {
    /// Finish when an evaluation's mean return reaches this. Needs `[eval]`.
    pub eval_return: Option<f64>,
    /// Finish when 100 training episodes in a row have this mean return.
    pub train_return: Option<f64>,
    /// Finish after this many training episodes.
    pub episodes: Option<u64>,
    /// Finish after this many evaluations in a row without a new best. Needs `[eval]`.
    pub patience: Option<u64>,
    /// Finish once this process has trained for so many seconds. A resume has as long again.
    pub seconds: Option<f64>,
}

impl StopConfig {
    pub(crate) fn validate(&self, evaluates: bool) -> Result<()> {
        let problem = "needs evaluation; add an [eval] table";
        if let Some(target) = self.eval_return {
            check::finite("stop.eval_return", target)?;
            check::that(evaluates, "stop.eval_return", problem)?;
        }
        self.train_return.map_or(Ok(()), |target| check::finite("stop.train_return", target))?;
        check::that(evaluates || self.patience.is_none(), "stop.patience", problem)?;
        check::optional_count("stop.patience", self.patience)?;
        self.seconds.map_or(Ok(()), |seconds| check::positive("stop.seconds", seconds))?;
        check::optional_count("stop.episodes", self.episodes)
    }
}

/// What the run folder records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LogConfig {
    /// Steps between rows of metrics; by default a thousandth of `steps`. An update gives at most
    /// one row.
    pub every_steps: Option<u64>,
    /// Write a row for every training episode to `episodes.jsonl`.
    pub episodes: bool,
    /// Write the metrics as TensorBoard events too.
    pub tensorboard: bool,
    /// Keys of a Python environment's `info`. Their values at the ends of the last 100 episodes are
    /// averaged as `info/<key>`.
    pub info_keys: Vec<String>,
    /// Like `info_keys`, for each key's sum over an episode's steps, as `info/<key>_sum`.
    pub info_sums: Vec<String>,
    /// The same for its mean over the steps that have it, as `info/<key>_mean`.
    pub info_means: Vec<String>,
    /// Add histograms of the weights and of the rollout to each row's TensorBoard events.
    pub histograms: bool,
    /// Measure the time in each phase of training and each kind of operation, as `timings.txt`.
    pub timings: bool,
    /// Write `trace.json`, a timeline of the phases with memory use, for Perfetto or Chrome.
    pub trace: bool,
    /// Send the metrics to Weights & Biases too. It is on when this table is present.
    pub wandb: Option<WandbConfig>,
}

/// A run on Weights & Biases. The keys are those of `wandb.init`, which has their defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WandbConfig {
    /// The project.
    pub project: Option<String>,
    /// The user or team that owns it.
    pub entity: Option<String>,
    /// The run's name.
    pub name: Option<String>,
    /// The run's id. A run that has it already is continued.
    pub id: Option<String>,
    /// The group of runs that it is in.
    pub group: Option<String>,
    /// The kind of job.
    pub job_type: Option<String>,
    /// Labels.
    pub tags: Option<Vec<String>>,
    /// A description.
    pub notes: Option<String>,
    /// `"online"`, `"offline"` or `"disabled"`.
    pub mode: Option<String>,
    /// Where its own files go.
    pub dir: Option<String>,
}

impl Default for LogConfig {
    fn default() -> Self {
        Self {
            every_steps: None,
            episodes: false,
            tensorboard: true,
            info_keys: Vec::new(),
            info_sums: Vec::new(),
            info_means: Vec::new(),
            histograms: false,
            timings: false,
            trace: false,
            wandb: None,
        }
    }
}

impl LogConfig {
    /// The keys that read an environment's `info`, each with whether it is set.
    pub(crate) fn of_info(&self) -> [(&'static str, bool); 3] {
        [
            ("log.info_keys", !self.info_keys.is_empty()),
            ("log.info_sums", !self.info_sums.is_empty()),
            ("log.info_means", !self.info_means.is_empty()),
        ]
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let problem = "are written as TensorBoard events; turn log.tensorboard on";
        check::that(self.tensorboard || !self.histograms, "log.histograms", problem)?;
        check::optional_count("log.every_steps", self.every_steps)
    }
}

/// When the run is saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CheckpointConfig {
    /// Seconds between checkpoints, stretched so that saving takes at most 5% of the run.
    pub every_seconds: f64,
    /// Steps between checkpoints, in addition to the timed ones.
    pub every_steps: Option<u64>,
    /// Steps between numbered policies, which are all kept under `policies/`.
    pub policy_every_steps: Option<u64>,
}

impl Default for CheckpointConfig {
    fn default() -> Self {
        Self { every_seconds: 60.0, every_steps: None, policy_every_steps: None }
    }
}

impl CheckpointConfig {
    pub(crate) fn validate(&self) -> Result<()> {
        check::positive("checkpoint.every_seconds", self.every_seconds)?;
        check::optional_count("checkpoint.every_steps", self.every_steps)?;
        check::optional_count("checkpoint.policy_every_steps", self.policy_every_steps)
    }
}
