//! `rollick train` and `rollick resume`

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use rollick::config::EnvConfig;
use rollick::{Agent, Config, Design, Environments, Error, Finish, Result};
use serde_json::json;

use crate::arguments::{Resume, RunFlags, Train};
use crate::progress::Progress;
use crate::status::Status;
use crate::{console, interrupt};

pub fn train(arguments: Train, environments: &mut dyn Environments) -> Result<Status> {
    let settings = arguments.task.settings(&arguments.run_flags.changes, &[])?;
    let config = settings.resolve()?;
    if arguments.dry_run {
        let design = Design::new(config, environments).map_err(|error| settings.locate(error))?;
        return console::print_result(describe(&design));
    }

    interrupt::listen();
    let mut agent = Agent::new(config, environments).map_err(|error| settings.locate(error))?;
    let folder = arguments.out.map_or_else(|| new_folder(agent.config()), Ok)?;
    agent.record_to(&folder)?;
    drive(agent, &folder, &arguments.run_flags)
}

pub fn resume(arguments: Resume, environments: &mut dyn Environments) -> Result<Status> {
    interrupt::listen();
    let mut changes = arguments.run_flags.changes.settings()?;
    changes.set_some("env.id", arguments.env)?;

    let agent = Agent::resume(&arguments.run, changes, environments)?;
    if agent.finished() == Some(Finish::Steps) {
        console::note("This run has taken its steps; a larger --steps extends it.");
    }
    drive(agent, &arguments.run, &arguments.run_flags)
}

/// The resolved config, with the network and the planned memory as comments.
pub fn describe(design: &Design) -> String {
    let comment = |line: &str| format!("\n# {}", line.replace(char::is_control, " "));
    design.config().to_toml() + &design.to_string().lines().map(comment).collect::<String>()
}

/// `<env>-<algo>`, fit to name a folder.
pub fn run_name(config: &Config) -> String {
    let env = config.env.id.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    format!("{env}-{}", config.algo.name())
}

/// Creates the first free `runs/<env>-<algo>-<n>`.
pub fn new_folder(config: &Config) -> Result<PathBuf> {
    fs::create_dir_all("runs").map_err(|source| Error::Write { path: "runs".into(), source })?;

    let mut number = 1;
    loop {
        let path = PathBuf::from(format!("runs/{}-{number}", run_name(config)));
        match fs::create_dir(&path) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(source) => return Err(Error::Write { path, source }),
        }
    }
}

/// Trains until the run ends, `--until` is passed or Ctrl-C is pressed, and saves.
fn drive(mut agent: Agent, folder: &Path, run_flags: &RunFlags) -> Result<Status> {
    let (config, run) = (agent.config(), folder.display());
    console::note(format_args!("Training {} on {} in {run}", config.algo.name(), config.env.id));
    agent.describe_images().for_each(console::note);
    let last_step =
        run_flags.until.map_or(config.steps, |until| config.steps.min(until.unsigned_abs()));

    let mut progress = Progress::start(&agent, last_step);
    while agent.finished().is_none() && agent.steps() < last_step && !interrupt::was_requested() {
        agent.update()?;
        progress.show(&mut agent);
    }
    agent.checkpoint()?;

    let (seconds, speed, status) =
        (progress.seconds(), progress.steps_per_second(&agent), progress.status(&agent));
    drop(progress);
    let ending = match agent.finished() {
        Some(Finish::EvalReturn | Finish::TrainReturn) => "Reached the target return",
        Some(Finish::Patience) => "Stopped improving",
        Some(Finish::Seconds) => "Ran out of time",
        Some(_) => "Finished",
        None => "Stopped",
    };
    console::note(format_args!(
        "{ending} at {} steps in {seconds:.2} s: {status}",
        HumanCount(agent.steps())
    ));
    agent.timings().into_iter().for_each(console::note);
    if agent.finished().is_none() {
        console::note(format_args!("Continue with `{}`.", resume_command(agent.config(), folder)));
    }

    if run_flags.json {
        console::print_result(json!({
            "run": run.to_string(),
            "steps": agent.steps(),
            "seconds": seconds,
            "steps_per_second": speed,
            "episodes": agent.episodes(),
            "mean_return": agent.mean_return(),
        }))?;
    }
    if interrupt::was_requested() {
        return Ok(Status::Interrupted);
    }
    let never_ended_an_episode =
        agent.finished().is_some() && agent.waits_for_episodes() && agent.episodes() == 0;
    Ok(if never_ended_an_episode { Status::Failed } else { Status::Done })
}

/// An id that imports a module must be named again.
fn resume_command(config: &Config, folder: &Path) -> String {
    let mut command = format!("rollick resume {}", console::shell_quote(folder.display()));
    let eval_id = config.eval.as_ref().and_then(|eval| eval.env.as_ref()?.id.as_ref());
    for (flag, id) in [("--env ", Some(&config.env.id)), ("--set eval.env.id=", eval_id)] {
        if let Some(id) = id.filter(|id| EnvConfig::names_code(id)) {
            command += &format!(" {flag}{}", console::shell_quote(id));
        }
    }
    command
}
