//! `rollick train` and `rollick resume`

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use rollick::config::Algo;
use rollick::{Agent, Config, Design, Environments, Error, Finish, Recipe, Result, Settings};
use serde_json::json;

use crate::arguments::{Device, Resume, Session, Train};
use crate::progress::Progress;
use crate::{Status, console, interrupt};

pub fn train(arguments: Train, environments: &mut dyn Environments) -> Result<Status> {
    if arguments.device == Device::Gpu {
        return Err(Error::Input("this build has no GPU executor; use --device cpu".into()));
    }

    let settings = gather_settings(&arguments)?;
    let config = settings.resolve()?;
    if arguments.dry_run {
        let design = Design::new(config, environments).map_err(|error| settings.locate(error))?;
        let comments: Vec<_> = design
            .to_string()
            .lines()
            .map(|line| format!("# {}", line.replace(char::is_control, " ")))
            .collect();
        return console::answer(format_args!(
            "{}\n{}",
            design.config().to_toml(),
            comments.join("\n")
        ));
    }

    interrupt::listen();
    let mut agent = Agent::new(config, environments).map_err(|error| settings.locate(error))?;
    let folder = arguments.out.map_or_else(|| new_folder(agent.config()), Ok)?;
    agent.record_to(&folder)?;
    drive(agent, &folder, &arguments.session)
}

pub fn resume(arguments: Resume, environments: &mut dyn Environments) -> Result<Status> {
    interrupt::listen();
    let mut changes = session_settings(&arguments.session)?;
    changes.set_some("env.id", arguments.env)?;

    let agent = Agent::resume(&arguments.run, changes, environments)?;
    if agent.finished() == Some(Finish::Steps) {
        console::note("This run has taken its steps; a larger --steps extends it.");
    }
    drive(agent, &arguments.run, &arguments.session)
}

/// What a recipe leaves to the policy that a run starts from.
const COME_WITH_A_POLICY: [&str; 4] =
    ["network", "env.frame_stack", "env.normalize_obs", "env.clip_obs"];

/// The config file, or else the recipe, with the flags laid over it.
fn gather_settings(arguments: &Train) -> Result<Settings> {
    let mut flags = Settings::default();
    flags.set_some("env.id", arguments.env.clone())?;
    flags.set_some("algo.name", arguments.algo.clone())?;
    flags.set_some("seed", arguments.seed)?;
    flags.merge(session_settings(&arguments.session)?);

    let text = |key| flags.get(key).and_then(|value| value.as_str());
    let recipe = Recipe::find(
        text("algo.name").unwrap_or(Algo::default().name()),
        text("env.id").unwrap_or_default(),
    );
    let mut settings = match (&arguments.config, recipe) {
        (Some(file), _) => Settings::from_file(file)?,
        (None, Some(recipe)) => {
            console::note(format_args!(
                "Using the bundled {} recipe for {}.",
                recipe.algo, recipe.env
            ));
            let mut settings = recipe.settings()?;
            if flags.get("start_from").is_some() {
                COME_WITH_A_POLICY.iter().for_each(|key| settings.remove(key));
            }
            settings
        }
        (None, None) => Settings::default(),
    };
    settings.merge(flags);
    Ok(settings)
}

fn session_settings(session: &Session) -> Result<Settings> {
    let mut settings = Settings::default();
    settings.set_some("steps", session.steps)?;
    settings.set_some("threads", session.threads)?;
    session.set.iter().try_for_each(|assignment| settings.assign(assignment))?;
    Ok(settings)
}

/// Creates the first free `runs/<env>-<algo>-<n>`.
fn new_folder(config: &Config) -> Result<PathBuf> {
    let env = config.env.id.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    fs::create_dir_all("runs").map_err(|source| Error::Write { path: "runs".into(), source })?;

    let mut number = 1;
    loop {
        let path = PathBuf::from(format!("runs/{env}-{}-{number}", config.algo.name()));
        match fs::create_dir(&path) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(source) => return Err(Error::Write { path, source }),
        }
    }
}

/// Trains until the run ends, `--until` is passed or Ctrl-C is pressed, and saves.
fn drive(mut agent: Agent, folder: &Path, session: &Session) -> Result<Status> {
    let (config, run) = (agent.config(), folder.display());
    console::note(format_args!("Training {} on {} in {run}", config.algo.name(), config.env.id));
    agent.describe_images().for_each(console::note);
    let last_step =
        session.until.map_or(config.steps, |until| config.steps.min(until.unsigned_abs()));

    let mut progress = Progress::start(&agent, last_step);
    while agent.finished().is_none() && agent.steps() < last_step && !interrupt::was_requested() {
        agent.update()?;
        progress.show(&mut agent);
    }
    agent.checkpoint()?;

    let (seconds, speed, status) =
        (progress.seconds(), progress.steps_per_second(&agent), progress.status(&agent));
    drop(progress);
    let verdict = match agent.finished() {
        Some(Finish::EvalReturn | Finish::TrainReturn) => "Reached the target return",
        Some(_) => "Finished",
        None => "Stopped",
    };
    console::note(format_args!(
        "{verdict} at {} steps in {seconds:.2} s: {status}",
        HumanCount(agent.steps())
    ));
    agent.timings().into_iter().for_each(console::note);
    if agent.finished().is_none() {
        console::note(format_args!("Continue with `rollick resume {run}`."));
    }

    if session.json {
        console::answer(json!({
            "run": run.to_string(),
            "steps": agent.steps(),
            "seconds": seconds,
            "steps_per_second": speed,
            "episodes": agent.episodes(),
            "mean_return": agent.mean_return(),
        }))?;
    }
    Ok(if interrupt::was_requested() { Status::Interrupted } else { Status::Done })
}
