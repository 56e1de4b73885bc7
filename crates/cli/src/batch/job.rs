//! One run of a batch, and `rollick job`, which does it.
//!
//! The spec arrives as a line on standard input, and the end of that input asks the job to stop.
//! So a job saves and leaves even if whoever started it is killed.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rollick::{Agent, Environments, Error, Result, Settings};
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use crate::status::Status;
use crate::{console, interrupt};

/// Sets a job's messages apart from whatever its environment prints.
const MARK: &str = "rollick-job:";
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct JobSpec {
    /// As a config file.
    pub settings: String,
    pub inputs: Inputs,
    pub until: Option<u64>,
    /// Whether to score the policy at the end.
    pub scores: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The share of the steps that is done.
    Progress(f64),
    Ended(JobResult),
}

pub type JobResult = Result<Outcome, Failure>;

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub steps: u64,
    /// Of those, the ones that this job took.
    pub new_steps: u64,
    pub seconds: f64,
    pub episodes: u64,
    pub mean_return: Option<f64>,
    pub score: Option<f64>,
    /// Whether it went as far as was ordered.
    pub is_complete: bool,
    /// Whether the run is over, and not only at `until`.
    pub is_finished: bool,
    pub notices: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    BadInput,
    /// A file could not be written, which says nothing of the settings.
    Disk,
    Training,
}

impl Message {
    pub fn in_line(line: &str) -> Option<Self> {
        serde_json::from_str(line.split_once(MARK)?.1).ok()
    }

    fn send(&self) {
        // One write, so that nothing else lands within the line.
        let line = format!("{MARK}{}", serde_json::to_string(self).expect("plain data"));
        _ = console::print_result(line);
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let cause = match error {
            Error::Write { .. } => Cause::Disk,
            _ if error.is_bad_input() => Cause::BadInput,
            _ => Cause::Training,
        };
        Self { message: error.to_string(), cause }
    }
}

pub fn job(folder: &Path, environments: &mut dyn Environments) -> Result<Status> {
    let line = io::stdin().lines().next().and_then(io::Result::ok).unwrap_or_default();
    let spec = serde_json::from_str(&line)
        .map_err(|_| Error::Input("job is for Rollick's own use; see train --seeds".into()))?;

    interrupt::listen();
    Message::Ended(run(spec, folder, environments).map_err(Failure::from)).send();
    Ok(Status::Done)
}

fn run(spec: JobSpec, folder: &Path, environments: &mut dyn Environments) -> Result<Outcome> {
    spec.inputs.confirm()?;
    let config = Settings::from_toml(&spec.settings, "the settings")?.resolve()?;
    let last_step = spec.until.map_or(config.steps, |until| until.min(config.steps));
    let mut agent = Agent::start_or_continue(config, folder, environments)?;
    // Not sooner: on Windows, a pending read of standard input can block loading a library.
    interrupt::listen_for_end_of_input();
    let is_complete = |agent: &Agent| agent.finished().is_some() || agent.steps() >= last_step;

    let (started, first_step) = (Instant::now(), agent.steps());
    let mut told = started;
    while !is_complete(&agent) && !interrupt::was_requested() {
        agent.update()?;
        if told.elapsed() >= PROGRESS_INTERVAL {
            Message::Progress(agent.steps() as f64 / last_step as f64).send();
            told = Instant::now();
        }
    }
    agent.checkpoint()?;

    let (seconds, is_complete) = (started.elapsed().as_secs_f64(), is_complete(&agent));
    let evaluation = (spec.scores && is_complete).then(|| agent.score(environments)).transpose()?;
    Ok(Outcome {
        steps: agent.steps(),
        new_steps: agent.steps() - first_step,
        seconds,
        episodes: agent.episodes(),
        mean_return: agent.mean_return(),
        score: evaluation.map(|evaluation| evaluation.mean_return()),
        is_complete,
        is_finished: agent.finished().is_some(),
        notices: [agent.take_choices(), agent.take_notices()].concat(),
    })
}
