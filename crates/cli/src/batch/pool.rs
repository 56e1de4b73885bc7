//! The pool of workers that runs jobs: this machine's cores, or a cluster.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;

use rollick::{Result, Settings};

use super::inputs::{Checksums, Inputs};
use super::job::{Cause, Failure, JobResult, JobSpec, Message, Outcome};
use super::lock;
use crate::arguments::Parallelism;
use crate::host::{Cluster, Host, cannot_start};
use crate::interrupt;

/// The jobs that are kept waiting at a cluster, so that one that grows on demand sees a demand.
const CLUSTER_BACKLOG: usize = 256;
/// How much is kept of what a job printed, to explain a crash.
const LAST_LINES: usize = 12;

pub struct WorkerPool {
    backend: Backend,
    /// The jobs that can run at once.
    pub width: usize,
    /// The jobs that are handed out at once, when none depends on another's result.
    pub backlog: usize,
    /// On this machine, for all jobs together. On a cluster, for each.
    threads: usize,
}

enum Backend {
    Local(Vec<OsString>),
    Cluster(Box<dyn Cluster>, Checksums),
}

impl WorkerPool {
    pub fn new(parallelism: &Parallelism, threads: Option<usize>, host: &dyn Host) -> Result<Self> {
        let jobs = parallelism.jobs.map(usize::from);
        if let Some(address) = &parallelism.cluster {
            let cluster = host.cluster(address)?;
            let width = jobs.map_or_else(|| cluster.width(), Ok)?.max(1);
            let backlog = jobs.unwrap_or(width.max(CLUSTER_BACKLOG));
            return Ok(Self {
                backend: Backend::Cluster(cluster, Checksums::default()),
                width,
                backlog,
                threads: threads.unwrap_or(1),
            });
        }

        let threads = threads.unwrap_or(thread::available_parallelism().map_or(1, usize::from));
        let width = jobs.unwrap_or(threads);
        Ok(Self { backend: Backend::Local(host.command()?), width, backlog: width, threads })
    }

    /// Shrinks the pool to at most `count` workers, which then get the spare threads.
    pub fn limited_to(mut self, count: usize) -> Self {
        self.width = self.width.min(count).max(1);
        self
    }

    /// Calls `work` with each number below `count`, `at_once` at a time, and returns the results in
    /// order. No more is begun after Ctrl-C or an error.
    pub fn in_parallel<T: Send>(
        count: usize,
        at_once: usize,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let take = || {
            let goes_on = !interrupt::was_requested() && !has_failed.load(Relaxed);
            goes_on.then(|| next.fetch_add(1, Relaxed)).filter(|&index| index < count)
        };
        let worker = || {
            let one = |index| (index, work(index).inspect_err(|_| has_failed.store(true, Relaxed)));
            std::iter::from_fn(take).map(one).collect::<Vec<_>>()
        };

        let mut results: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = (0..at_once.min(count)).map(|_| scope.spawn(worker)).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("no panic")).collect()
        });
        results.sort_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Does one job. The outer error is the pool's own, such as a lost cluster.
    pub fn run(
        &self,
        settings: &Settings,
        folder: &Path,
        until: Option<u64>,
        scores: bool,
        on_progress: impl FnMut(f64),
    ) -> Result<JobResult> {
        if interrupt::was_requested() {
            return Ok(Ok(Outcome::default()));
        }
        let (threads, inputs) = match &self.backend {
            Backend::Local(_) => ((self.threads / self.width).max(1), Inputs::default()),
            Backend::Cluster(_, known) => (self.threads, Inputs::of(settings, known)),
        };
        let mut settings = settings.clone();
        settings.set("threads", threads as i64)?;
        let spec = JobSpec { settings: settings.to_toml(), inputs, until, scores };
        let spec = serde_json::to_string(&spec).expect("plain data");

        let mut output = JobOutput { on_progress, result: None, last_lines: VecDeque::new() };
        match &self.backend {
            Backend::Local(command) => {
                run_locally(command, &spec, folder, |line| output.read_line(line))
                    .map_err(cannot_start)?;
            }
            Backend::Cluster(cluster, _) => {
                // What comes back replaces the folder's files, so no run may be writing them.
                let _lock = match folder.is_dir().then(|| lock(folder)).transpose() {
                    Ok(lock) => lock,
                    Err(error) => return Ok(Err(error.into())),
                };
                let printed = cluster.run(&spec, folder, &interrupt::was_requested)?;
                printed.lines().for_each(|line| output.read_line(line));
            }
        }
        Ok(output.result())
    }
}

fn run_locally(
    command: &[OsString],
    spec: &str,
    folder: &Path,
    mut read_line: impl FnMut(&str),
) -> io::Result<()> {
    let (printed, output) = io::pipe()?;
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        .args(["job".as_ref(), "--".as_ref(), folder.as_os_str()])
        .stdin(Stdio::piped())
        .stdout(output.try_clone()?)
        .stderr(output)
        .spawn()?;

    // If the job has died already, what it printed says why.
    let mut input = child.stdin.take();
    input.as_mut().map(|input| writeln!(input, "{spec}"));
    for line in BufReader::new(printed).split(b'\n') {
        read_line(&String::from_utf8_lossy(&line?));
        input.take_if(|_| interrupt::was_requested());
    }
    read_line(&format!("({})", child.wait()?));
    Ok(())
}

struct JobOutput<F> {
    on_progress: F,
    result: Option<JobResult>,
    last_lines: VecDeque<String>,
}

impl<F: FnMut(f64)> JobOutput<F> {
    fn read_line(&mut self, line: &str) {
        match Message::in_line(line) {
            Some(Message::Progress(share)) => (self.on_progress)(share),
            Some(Message::Ended(result)) => self.result = Some(result),
            None => {
                self.last_lines.push_back(line.to_owned());
                self.last_lines.drain(..self.last_lines.len().saturating_sub(LAST_LINES));
            }
        }
    }

    fn result(self) -> JobResult {
        match self.result {
            Some(Ok(outcome)) => Ok(outcome),
            // Ctrl-C reaches every process, and may end one that has not begun to listen.
            _ if interrupt::was_requested() => Ok(Outcome::default()),
            Some(Err(failure)) => Err(failure),
            None => {
                let message =
                    format!("it ended without a result\n{}", Vec::from(self.last_lines).join("\n"));
                Err(Failure { message, cause: Cause::Training })
            }
        }
    }
}
