//! `rollick tune`

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rollick::config::TuneConfig;
use rollick::{Design, Error, Result, Settings};
use rollick_report::Statistic;
use serde_json::json;

use crate::arguments::Tune;
use crate::batch::job::{Cause, JobResult};
use crate::batch::{BatchProgress, WorkerPool, lock};
use crate::host::{Study, Trial, TrialEnd};
use crate::status::Status;
use crate::{Host, console, interrupt};

const SETTINGS: &str = "tune.toml";
const JOURNAL: &str = "study.log";
const BEST: &str = "best.toml";

struct Search {
    /// What every trial starts from.
    base: Settings,
    config: TuneConfig,
    /// The seeds of each trial. Fresh ones follow them.
    seeds: Range<u64>,
    out: PathBuf,
    study: Box<dyn Study>,
    pool: WorkerPool,
}

pub fn tune(arguments: Tune, host: &mut dyn Host) -> Result<Status> {
    let mut base = arguments.task.settings(&arguments.changes, &[])?;
    let resolved = base.resolve()?;
    let config = resolved.tune.clone().unwrap_or_default();
    let fixed = arguments.task.flags(&arguments.changes)?;
    let space = config.dimensions(&base, &fixed).map_err(|error| base.locate(error))?;
    if space.is_empty() {
        return Err(Error::setting(
            "tune.space",
            "has nothing left to search that the flags do not set",
        ));
    }
    if arguments.parallelism.cluster.is_none() {
        Design::new(resolved.clone(), host.environments()).map_err(|error| base.locate(error))?;
    }

    base.remove("threads");
    let name = arguments.task.config.as_deref().and_then(Path::file_stem);
    let name = name
        .map_or_else(|| crate::train::run_name(&resolved), |stem| stem.to_string_lossy().into());
    let out = arguments.out.unwrap_or_else(|| format!("runs/tune-{name}").into());
    let open = host.studies()?;
    let pool = WorkerPool::new(&arguments.parallelism, resolved.threads, host)?;
    let _claim = claim(&out, &base)?;
    let study = open(&out.join(JOURNAL), &space, resolved.seed)?;

    base.remove("tune");
    interrupt::listen();
    let seeds = resolved.seed..resolved.seed + config.n_seeds;
    let search = Search { base, config, seeds, out, study, pool };
    search.complete(arguments.trials.into())?;

    let status = search.conclude(arguments.json)?;
    if interrupt::was_requested() {
        console::note("Stopped. The same command continues the study.");
    }
    Ok(status)
}

/// Locks a folder that holds this study, or nothing.
fn claim(out: &Path, settings: &Settings) -> Result<File> {
    let (file, name) = (out.join(SETTINGS), out.display());
    let refuse = |what: &str| Err(Error::Input(format!("{name} {what}; choose another --out")));
    if file.exists() {
        if Settings::from_file(&file)?.resolve()?.to_toml() != settings.resolve()?.to_toml() {
            return refuse("holds a study with other settings");
        }
    } else if out.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return refuse("holds something other than a study");
    } else {
        write(&file, settings)?;
    }
    lock(out)
}

fn write(path: &Path, settings: &Settings) -> Result<()> {
    let written = rollick_state::write_atomically(path, settings.to_toml().as_bytes());
    written.map_err(|source| Error::Write { path: path.to_owned(), source })
}

impl Search {
    /// Goes on until `total` trials have ended.
    fn complete(&self, total: usize) -> Result<()> {
        let ended = self.study.trials()?.iter().filter(|trial| trial.end.is_some()).count();
        let left = total.saturating_sub(ended);
        console::note(format_args!(
            "Tuning in {}: {left} of {total} trials to go",
            self.out.display()
        ));

        let progress = BatchProgress::new(left, "trials");
        let one = |index| {
            let trial = self.study.ask()?;
            let Some((end, words)) =
                self.run_trial(&trial, |share| progress.advance(index, share))?
            else {
                return Ok(());
            };
            self.study.tell(trial.number, end)?;
            progress
                .end(index, format_args!("trial {} {words} ({})", trial.number, trial.describe()));
            Ok(())
        };
        WorkerPool::in_parallel(left, self.pool.width, one).map(drop)
    }

    /// How the trial ended, also in words, unless it was stopped.
    fn run_trial(
        &self,
        trial: &Trial,
        advance: impl Fn(f64),
    ) -> Result<Option<(TrialEnd, String)>> {
        let steps = self.settings(trial)?.resolve().map_or(0, |config| config.steps);
        let halfway = self.config.prune.then_some((self.seeds.start, Some(steps / 2)));
        let stages: Vec<_> =
            halfway.into_iter().chain(self.seeds.clone().map(|seed| (seed, None))).collect();

        let (mut scores, mut mean) = (Vec::new(), f64::NAN);
        for (stage, &(seed, until)) in stages.iter().enumerate() {
            let advance = |share| advance((stage as f64 + share) / stages.len() as f64);
            let score = match self.run(trial, seed, until, advance)?.map(|outcome| outcome.score) {
                Ok(Some(score)) => score,
                Ok(None) => return Ok(None),
                Err(failure) if failure.cause == Cause::Disk => {
                    return Err(Error::Training(format!(
                        "{}. The same command then continues the study",
                        failure.message
                    )));
                }
                Err(failure) => {
                    return Ok(Some((TrialEnd::Failed, format!("failed: {}", failure.message))));
                }
            };

            scores.extend(until.is_none().then_some(score));
            mean = if scores.is_empty() {
                score
            } else {
                scores.iter().sum::<f64>() / scores.len() as f64
            };
            let may_prune = self.config.prune && stage + 1 < stages.len();
            if may_prune && self.study.should_prune(trial.number, stage as u64, mean)? {
                return Ok(Some((TrialEnd::Pruned, format!("was pruned at {mean:.2}"))));
            }
        }
        Ok(Some((TrialEnd::Scored(mean), format!("scored {mean:.2}"))))
    }

    /// Writes the best trial's config, and scores it on seeds that played no part in choosing it.
    fn conclude(&self, as_json: bool) -> Result<Status> {
        if interrupt::was_requested() {
            return Ok(Status::Interrupted);
        }
        let (best, in_search) = self.best()?;
        let file = self.out.join(BEST);
        write(&file, &self.settings(&best)?)?;

        let scores = self.score_afresh(&best)?;
        if interrupt::was_requested() {
            return Ok(Status::Interrupted);
        }
        let fresh = Statistic::Mean.estimate(&scores)?;

        if as_json {
            return console::print_result(json!({
                "config": file.display().to_string(),
                "trial": best.number,
                "settings": best.assignments,
                "search_score": in_search,
                "fresh_score": fresh.value,
                "fresh_interval": fresh.interval,
                "fresh_scores": scores,
            }));
        }
        let interval =
            fresh.interval.map(|[low, high]| format!(" (95% interval {low:.2} to {high:.2})"));
        console::print_result(format_args!(
            "Trial {} is the best: {}\nIt scored {in_search:.2} in the search, and {:.2}{} on {} fresh \
             seeds.\nTrain it with `rollick train {}`.",
            best.number,
            best.describe(),
            fresh.value,
            interval.unwrap_or_default(),
            scores.len(),
            console::shell_quote(file.display()),
        ))
    }

    /// On a tie, the earliest, so that more trials change it only by beating it.
    fn best(&self) -> Result<(Trial, f64)> {
        let scored = self.study.trials()?.into_iter().filter_map(|trial| match trial.end {
            Some(TrialEnd::Scored(score)) => Some((trial, score)),
            _ => None,
        });
        let best = scored.reduce(|best, next| if next.1 > best.1 { next } else { best });
        best.ok_or_else(|| {
            Error::Training("every trial failed; mend the cause, and tune in another folder".into())
        })
    }

    fn score_afresh(&self, trial: &Trial) -> Result<Vec<f64>> {
        let count = self.config.n_final_seeds as usize;
        let progress = BatchProgress::new(count, "fresh seeds");
        let scores = WorkerPool::in_parallel(count, self.pool.backlog, |index| {
            let seed = self.seeds.end + index as u64;
            let result = self.run(trial, seed, None, |share| progress.advance(index, share))?;
            let outcome = result.map_err(|failure| {
                let (number, cause) = (trial.number, failure.message);
                Error::Training(format!(
                    "the best trial, {number}, failed on the fresh seed {seed}: {cause}"
                ))
            })?;

            progress.show_notices(&outcome.notices);
            outcome.score.inspect(|score| {
                progress.end(index, format_args!("seed {seed} scored {score:.2}"))
            });
            Ok(outcome.score)
        });
        Ok(scores?.into_iter().flatten().collect())
    }

    fn run(
        &self,
        trial: &Trial,
        seed: u64,
        until: Option<u64>,
        advance: impl FnMut(f64),
    ) -> Result<JobResult> {
        let mut settings = self.settings(trial)?;
        settings.set("seed", seed as i64)?;
        let folder = self.out.join(format!("trial-{}/seed-{seed}", trial.number));
        self.pool.run(&settings, &folder, until, true, advance)
    }

    fn settings(&self, trial: &Trial) -> Result<Settings> {
        let mut settings = self.base.clone();
        trial.assignments.iter().try_for_each(|assignment| settings.assign(assignment))?;
        Ok(settings)
    }
}

impl Trial {
    /// Its settings, with fractions to four significant digits.
    fn describe(&self) -> String {
        let rounded = |assignment: &str| {
            let (key, value) = assignment.split_once('=')?;
            let exact: f64 = value.parse().ok().filter(|_| value.parse::<i64>().is_err())?;
            Some(format!("{key}={:?}", format!("{exact:.3e}").parse::<f64>().ok()?))
        };
        let each = self.assignments.iter().map(|own| rounded(own).unwrap_or_else(|| own.clone()));
        Vec::from_iter(each).join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_shows_fractions_to_four_digits_and_all_else_whole() {
        let given = ["a=0.000345678", "b=0.99", "c=123456", "d=[64, 64]", "e=1.23456e-07", "f=2.0"];
        let trial = Trial { number: 0, assignments: given.map(String::from).into(), end: None };
        assert_eq!(
            trial.describe(),
            "a=0.0003457, b=0.99, c=123456, d=[64, 64], e=1.235e-7, f=2.0"
        );
    }
}
