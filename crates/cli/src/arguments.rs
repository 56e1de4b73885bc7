//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};
use rollick::config::parse_count;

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
    /// Write a policy's episodes as demonstrations.
    Record(Record),
    /// Write the whole observation-to-action function for use elsewhere.
    Export(Export),
    /// Show what is built in.
    List {
        #[arg(ignore_case = true)]
        what: Catalogue,
    },
    /// Print the JSON Schema of a config file.
    Schema,
}

#[derive(Args)]
pub struct Train {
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
    /// Where to compute.
    #[arg(long, default_value = "cpu", ignore_case = true)]
    pub device: Device,
    /// The run folder [default: a new one under runs/].
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the resolved config, the network and the planned memory, and train nothing.
    #[arg(long, conflicts_with = "json")]
    pub dry_run: bool,
    #[command(flatten)]
    pub session: Session,
}

#[derive(Args)]
pub struct Resume {
    /// The run folder.
    pub run: PathBuf,
    /// The run's own id, to confirm one that imports a module.
    #[arg(long, value_name = "ID")]
    pub env: Option<String>,
    #[command(flatten)]
    pub session: Session,
}

/// The flags that `train` and `resume` share.
#[derive(Args)]
pub struct Session {
    /// The run's total environment steps, such as 300k. Schedules are laid out over them.
    #[arg(long, value_name = "N", value_parser = count)]
    pub steps: Option<i64>,
    /// Change a setting, such as log.episodes=true. May be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Stop at the first update at or past this step, ready to resume.
    #[arg(long, value_name = "N", value_parser = count)]
    pub until: Option<i64>,
    /// Threads to compute on. The number never changes a result.
    #[arg(long, value_name = "N", value_parser = count)]
    pub threads: Option<i64>,
    /// Print the summary as one JSON object.
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Eval {
    /// A run folder, a policy file or a checkpoint.
    #[arg(value_name = "RUN|POLICY")]
    pub policy: PathBuf,
    /// Another environment with the same spaces.
    #[arg(long, value_name = "ID")]
    pub env: Option<String>,
    /// Episodes to play [default: 10].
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
    /// Print the result as one JSON object.
    #[arg(long)]
    pub json: bool,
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
pub struct Export {
    /// A run folder, a policy file or a checkpoint.
    #[arg(value_name = "RUN|POLICY")]
    pub policy: PathBuf,
    /// The ONNX file to write.
    #[arg(long, value_name = "FILE")]
    pub onnx: PathBuf,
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Device {
    Cpu,
    Gpu,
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
