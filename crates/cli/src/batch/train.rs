//! `rollick train` with `--seeds`, `--grid` or `--cluster`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use indicatif::HumanCount;
use rollick::{Design, Error, Result, Settings};
use serde_json::{Value, json};

use super::job::{Cause, JobResult, Outcome};
use super::{BatchProgress, WorkerPool};
use crate::arguments::Train;
use crate::grid::Point;
use crate::status::Status;
use crate::train::{describe, new_folder};
use crate::{Host, console, interrupt};

struct Run {
    settings: Settings,
    folder: PathBuf,
}

pub fn train(arguments: Train, host: &mut dyn Host) -> Result<Status> {
    let Train { task, seeds, grid, parallelism, run_flags, .. } = &arguments;
    let points =
        Point::all_of(grid, seeds.as_ref().map_or(1, |own| (own.end - own.start) as usize))?;
    let flags = task.flags(&run_flags.changes)?;
    if let Some(axis) =
        grid.iter().find(|axis| flags.get(&axis.key).is_some_and(|own| !own.is_table()))
    {
        return Err(Error::setting(&axis.key, "is both set and in --grid; leave one out"));
    }
    let settings = points.iter().map(|point| task.settings(&run_flags.changes, &point.assignments));
    let settings = settings.collect::<Result<Vec<_>>>()?;

    // A mistake is found once, before anything is trained. Workers may have other environments.
    for settings in &settings {
        let config = settings.resolve()?;
        if parallelism.cluster.is_none() || arguments.dry_run {
            let design = Design::new(config, host.environments());
            let design = design.map_err(|error| settings.locate(error))?;
            arguments.dry_run.then(|| console::print_result(describe(&design))).transpose()?;
        }
    }
    if arguments.dry_run {
        return Ok(Status::Done);
    }

    let config = settings[0].resolve()?;
    let seeds = seeds.clone().unwrap_or(config.seed..config.seed + 1);
    let pool = WorkerPool::new(parallelism, config.threads, host)?
        .limited_to(points.len() * seeds.clone().count());
    let out = arguments.out.clone().map_or_else(|| new_folder(&config), Ok)?;

    // Seed by seed, so that a batch that is cut short has some of every point.
    let mut runs = Vec::new();
    for seed in seeds {
        for (point, mut settings) in points.iter().zip(settings.iter().cloned()) {
            settings.set("seed", seed as i64)?;
            runs.push(Run {
                settings,
                folder: out.join(point.folder()).join(format!("seed-{seed}")),
            });
        }
    }

    interrupt::listen();
    let started = Instant::now();
    console::note(format_args!("Training {} runs in {}", runs.len(), out.display()));
    let results = train_all(&runs, &pool, run_flags.until.map(i64::unsigned_abs))?;

    let status = summarize(&runs, &results, &out, started);
    if run_flags.json {
        let each: Vec<_> = runs.iter().zip(&results).map(|(run, end)| as_json(run, end)).collect();
        let seconds = started.elapsed().as_secs_f64();
        console::print_result(
            json!({ "out": out.display().to_string(), "seconds": seconds, "runs": each }),
        )?;
    }
    Ok(status)
}

fn train_all(runs: &[Run], pool: &WorkerPool, until: Option<u64>) -> Result<Vec<JobResult>> {
    let progress = BatchProgress::new(runs.len(), "runs");
    WorkerPool::in_parallel(runs.len(), pool.backlog, |index| {
        let Run { settings, folder } = &runs[index];
        let result =
            pool.run(settings, folder, until, false, |share| progress.advance(index, share))?;

        result.iter().for_each(|outcome| progress.show_notices(&outcome.notices));
        progress.end(index, format_args!("{}: {}", folder.display(), describe_result(&result)));
        Ok(result)
    })
}

fn describe_result(result: &JobResult) -> String {
    match result {
        Err(failure) => format!("failed: {}", failure.message),
        Ok(Outcome { is_complete: false, .. }) => "stopped".into(),
        Ok(Outcome { steps, new_steps, seconds, mean_return, .. }) => {
            let time =
                if *new_steps == 0 { "already".into() } else { format!("in {seconds:.2} s") };
            let score = mean_return.map_or(String::new(), |mean| format!(", return {mean:.1}"));
            format!("{} steps {time}{score}", HumanCount(*steps))
        }
    }
}

/// Says what became of the batch, and what to do next.
fn summarize(runs: &[Run], results: &[JobResult], out: &Path, started: Instant) -> Status {
    let done = results.iter().flatten().filter(|outcome| outcome.is_finished).count();
    let (count, seconds, out) =
        (runs.len(), started.elapsed().as_secs_f64(), console::shell_quote(out.display()));
    console::note(format_args!("{done} of {count} runs are done, after {seconds:.2} s."));

    let failures =
        runs.iter().zip(results).filter_map(|(run, end)| Some((run, end.as_ref().err()?)));
    for (Run { folder, .. }, failure) in failures.clone() {
        let cause = failure.message.lines().next().unwrap_or_default();
        console::note(format_args!("error: {} failed: {cause}", folder.display()));
    }

    if done == count {
        console::note(format_args!("Compare them with `rollick report {out} --out report.html`."));
        return Status::Done;
    }
    if results.iter().flatten().filter(|outcome| outcome.is_complete).count() == count {
        console::note(format_args!(
            "The same command, with `--out {out}` and no `--until`, finishes them."
        ));
        return Status::Done;
    }
    let refused = failures.filter(|(_, failure)| failure.cause == Cause::BadInput).count();
    if done + refused < count {
        console::note(format_args!("The same command, with `--out {out}`, takes up the rest."));
    }
    match refused {
        _ if interrupt::was_requested() => Status::Interrupted,
        refused if refused == count => Status::BadInput,
        _ => Status::Failed,
    }
}

fn as_json(run: &Run, result: &JobResult) -> Value {
    let run = run.folder.display().to_string();
    match result {
        Err(failure) => json!({ "run": run, "error": failure.message }),
        Ok(outcome) => json!({
            "run": run,
            "steps": outcome.steps,
            "seconds": outcome.seconds,
            "steps_per_second": outcome.new_steps as f64 / outcome.seconds,
            "episodes": outcome.episodes,
            "mean_return": outcome.mean_return,
        }),
    }
}
