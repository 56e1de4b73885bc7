//! The commands and their flags.

use std::ops::Range;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, ValueEnum, value_parser};
use rollick::config::parse_count;

use crate::grid::{Axis, parse_seeds};

/// Fast, repeatable deep reinforcement learning.
#[derive(Parser)]
#[command(name = "rollick", bin_name = "rollick", version)]
pub enum Command {
    /// Train a policy, and write a run folder.
    Train(Train),
    /// Continue a stopped or killed run.
    Resume(Resume),
    /// Score a policy.
    Eval(Eval),
    /// Show an episode, as an animation.
    Play(Play),
    /// Write a policy's episodes as demonstrations.
    Record(Record),
    /// Write the whole observation-to-action function for use elsewhere.
    Export(Export),
    /// Bring in a Stable-Baselines3 model, or an entry of RL Zoo's settings.
    Import(Import),
    /// Compare runs, with intervals and learning curves.
    Report(Report),
    /// Search for the settings that score best.
    Tune(Tune),
    /// Show what is built in.
    List {
        #[arg(ignore_case = true)]
        what: Catalogue,
    },
    /// Print the JSON Schema of a config file.
    Schema,
    /// Do one run of a batch.
    #[command(hide = true)]
    Job { folder: PathBuf },
}

/// What to learn.
#[derive(Args)]
pub struct Task {
    /// A TOML config. Without one, the recipe for the algorithm and environment applies, if any.
    pub config: Option<PathBuf>,
    /// The environment.
    #[arg(long, value_name = "ID")]
    pub env: Option<String>,
    /// The algorithm [default: ppo].
    #[arg(long, value_name = "NAME")]
    pub algo: Option<String>,
    /// The seed.
    #[arg(long, value_name = "N", value_parser = count)]
    pub seed: Option<i64>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("batch").args(["seeds", "grid", "cluster"]).multiple(true))]
#[command(mut_arg("jobs", |jobs| jobs.requires("batch")))]
pub struct Train {
    #[command(flatten)]
    pub task: Task,
    /// Train these seeds side by side, into DIR/seed-N. 3..6 means 3, 4 and 5.
    #[arg(long, value_name = "A..B", value_parser = parse_seeds, conflicts_with = "seed")]
    pub seeds: Option<Range<u64>>,
    /// Train with each of a setting's values. Repeat it for every combination of several.
    #[arg(long, value_name = "KEY=A,B")]
    pub grid: Vec<Axis>,
    #[command(flatten)]
    pub parallelism: Parallelism,
    /// The run folder, or the folder of a batch [default: a new one under runs/].
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the resolved config, the network and the planned memory, and train nothing.
    #[arg(long, conflicts_with = "json")]
    pub dry_run: bool,
    #[command(flatten)]
    pub run_flags: RunFlags,
}

impl Train {
    pub fn is_a_batch(&self) -> bool {
        self.seeds.is_some() || !self.grid.is_empty() || self.parallelism.jobs.is_some()
    }
}

/// Where many runs go.
#[derive(Args)]
pub struct Parallelism {
    /// Runs at a time [default: one for each thread].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=4_096))]
    pub jobs: Option<u16>,
    /// Send the runs to this Dask scheduler, or a single run's Python environments.
    #[arg(long, value_name = "ADDRESS")]
    pub cluster: Option<String>,
}

#[derive(Args)]
pub struct Tune {
    #[command(flatten)]
    pub task: Task,
    /// The trials in the whole study. Those that have ended count.
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub trials: u16,
    /// The study's folder [default: runs/tune-CONFIG].
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub changes: Changes,
    #[command(flatten)]
    pub parallelism: Parallelism,
    /// Print the result as one JSON object.
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Report {
    /// Run folders, or folders with runs below them.
    #[arg(required = true, value_name = "RUN")]
    pub runs: Vec<PathBuf>,
    /// An .html, .csv or .svg file to write. May be repeated.
    #[arg(long, value_name = "FILE")]
    pub out: Vec<PathBuf>,
    /// The logged key whose last value is a run's score [default: its return].
    #[arg(long, value_name = "KEY")]
    pub metric: Option<String>,
    /// Print the summary as one JSON object.
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Resume {
    /// The run folder.
    pub run: PathBuf,
    /// The run's own id, to confirm one that imports a module.
    #[arg(long, value_name = "ID")]
    pub env: Option<String>,
    /// Step the Python environments on this Dask scheduler's workers.
    #[arg(long, value_name = "ADDRESS")]
    pub cluster: Option<String>,
    #[command(flatten)]
    pub run_flags: RunFlags,
}

/// The flags that `train` and `resume` share.
#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub changes: Changes,
    /// Stop at the first update at or past this step, ready to resume.
    #[arg(long, value_name = "N", value_parser = count)]
    pub until: Option<i64>,
    /// Print the summary as one JSON object.
    #[arg(long)]
    pub json: bool,
}

/// Flags that are laid over a config.
#[derive(Args)]
pub struct Changes {
    /// The run's total environment steps, such as 300k. Schedules are laid out over them.
    #[arg(long, value_name = "N", value_parser = count)]
    pub steps: Option<i64>,
    /// Change a setting, such as log.episodes=true. May be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Threads to compute on. The number never changes a result.
    #[arg(long, value_name = "N", value_parser = count)]
    pub threads: Option<i64>,
    /// Where to train: cpu, gpu, or gpu:NAME for one adapter [default: cpu].
    #[arg(long)]
    pub device: Option<String>,
}

/// A policy, and the episodes that it plays.
#[derive(Args)]
pub struct Episodes {
    /// A run folder, a policy file or a checkpoint.
    #[arg(value_name = "RUN|POLICY")]
    pub policy: PathBuf,
    /// Another environment with the same spaces.
    #[arg(long, value_name = "ID")]
    pub env: Option<String>,
    /// Episodes to play [default: 10, or 1 for play].
    #[arg(long, value_name = "N", value_parser = count)]
    pub episodes: Option<i64>,
    /// The seed of the episodes [default: 0].
    #[arg(long, value_name = "N", value_parser = count)]
    pub seed: Option<i64>,
    /// Sample actions, rather than taking the most likely.
    #[arg(long)]
    pub stochastic: bool,
    /// Play only this task, or with this head. By default the tasks take turns.
    #[arg(long, value_name = "N", value_parser = count)]
    pub task: Option<i64>,
    /// Change the environment or the step cap, such as env.max_episode_steps=1000.
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    pub episodes: Episodes,
    /// Print the result as one JSON object.
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Play {
    #[command(flatten)]
    pub episodes: Episodes,
    /// The file to write.
    #[arg(long, value_name = "FILE")]
    pub gif: PathBuf,
}

#[derive(Args)]
pub struct Record {
    #[command(flatten)]
    pub eval: Eval,
    /// The file to write.
    #[arg(long, value_name = "FILE.npz")]
    pub out: PathBuf,
}

#[derive(Args)]
#[command(group = ArgGroup::new("format").args(["onnx", "c"]).required(true).multiple(true))]
pub struct Export {
    /// A run folder, a policy file or a checkpoint.
    #[arg(value_name = "RUN|POLICY")]
    pub policy: PathBuf,
    /// The ONNX file to write.
    #[arg(long, value_name = "FILE")]
    pub onnx: Option<PathBuf>,
    /// The C99 file to write.
    #[arg(long, value_name = "FILE")]
    pub c: Option<PathBuf>,
    /// For a multi-task policy, the task or the head.
    #[arg(long, value_name = "N")]
    pub task: Option<usize>,
    /// For a task embedding, any latent, such as 0.5,-1.
    #[arg(
        long,
        value_name = "Z",
        value_delimiter = ',',
        allow_hyphen_values = true,
        conflicts_with = "task"
    )]
    pub latent: Option<Vec<f32>>,
}

/// What to bring in, and where to.
#[derive(Args)]
pub struct Import {
    /// A model's .zip file, which becomes a run folder; or a YAML file, whose entry is printed as a config.
    pub file: PathBuf,
    /// The run folder for a model.
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The statistics that a model was trained behind.
    #[arg(long, value_name = "FILE")]
    pub vecnormalize: Option<PathBuf>,
    /// The entry of a YAML file; or the environment that a model's run is scored and resumed on.
    #[arg(long, value_name = "ID")]
    pub env: Option<String>,
    /// The algorithm [default: the model's own, or the YAML file's name].
    #[arg(long, value_name = "NAME")]
    pub algo: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Catalogue {
    Envs,
    Algos,
    Recipes,
}

/// Counts are `i64`, as they are in TOML.
fn count(text: &str) -> Result<i64, &'static str> {
    let count = parse_count(text).and_then(|count| count.try_into().ok());
    count.ok_or("expected a whole number from 0 up, such as 100000, 1e5 or 100k")
}
