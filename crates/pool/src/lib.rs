//! A thread pool for parallel steps that last tens of microseconds.
//!
//! The calling thread works too, and takes every task that no worker has claimed. A step
//! therefore never waits for a worker to wake, and training stays on the caller's thread,
//! where Python environments and signal handlers need it.
//!
//! The workers belong to the calling thread. So networks and environments, which take turns on it,
//! use the same ones, and no idle worker spins on a core that another needs.
#![allow(unsafe_code)]

mod queue;
mod tuner;

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

pub use tuner::Tuner;

use queue::{Job, Queue, Unclaimed, pause};

/// How long an idle worker stays awake: longer than the gaps between one update's steps.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1);

thread_local! {
    static WORKERS: RefCell<Workers> = RefCell::default();
    static WORKS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// The right to use some of the calling thread's workers.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    threads: u16,
}

#[derive(Default)]
struct Workers {
    shared: Arc<Shared>,
    /// By their number, from 1. A thread that the system refuses costs only speed.
    threads: Vec<Option<Thread>>,
    /// The process in which they run.
    process: u32,
}

#[derive(Default)]
struct Shared {
    queue: Queue,
    closed: AtomicBool,
}

impl Pool {
    /// Makes every pool of the calling thread leave its workers asleep, or use them again.
    pub fn work_alone(is_alone: bool) {
        WORKS_ALONE.set(is_alone);
    }

    /// A pool of up to `threads` threads, the caller included. They start when first needed.
    pub fn new(threads: usize) -> Self {
        let process = std::process::id();
        Workers::unless_busy(|workers| {
            // A forked process has none of its parent's threads.
            if workers.process != process {
                *workers = Workers { shared: Arc::default(), threads: Vec::new(), process };
            }
        });
        Self { threads: threads.clamp(1, u16::MAX.into()) as u16 }
    }

    /// The most threads that work at once.
    pub fn threads(self) -> usize {
        self.threads.into()
    }

    /// Runs tasks `0..tasks`, and returns when all have finished.
    pub fn run(self, tasks: usize, job: Job<'_>) {
        let end = u16::try_from(tasks).expect("a step has a handful of tasks");
        let all = Unclaimed { threads: self.threads.min(end), first: 0, end };
        if all.threads < 2
            || WORKS_ALONE.get()
            || !Workers::unless_busy(|workers| workers.run(all, job))
        {
            (0..tasks).for_each(|task| job(task, 0));
        }
    }

    /// Gives each item to `job` on some thread, and returns when all are done.
    pub fn for_each<I>(self, items: I, job: impl Fn(I::Item) + Sync)
    where
        I: ExactSizeIterator + Send,
    {
        let tasks = items.len();
        if tasks < 2 || self.threads == 1 {
            return items.for_each(job);
        }

        let items = Mutex::new(items);
        self.run(tasks, &|_, _| {
            let item = items.lock().unwrap_or_else(PoisonError::into_inner).next();
            job(item.expect("an item for each task"));
        });
    }
}

impl Workers {
    /// Uses this thread's workers, and says whether it could. Within a task, it cannot.
    fn unless_busy(work: impl FnOnce(&mut Self)) -> bool {
        WORKERS.with(|workers| workers.try_borrow_mut().map(|mut own| work(&mut own)).is_ok())
    }

    fn run(&mut self, tasks: Unclaimed, job: Job<'_>) {
        let needed = usize::from(tasks.threads) - 1;
        for number in self.threads.len() + 1..=needed {
            let shared = Arc::clone(&self.shared);
            let builder = thread::Builder::new().name(format!("rollick-{number}"));
            let started = builder.spawn(move || shared.serve(number));
            self.threads.push(started.ok().map(|handle| handle.thread().clone()));
        }

        let wake = || self.threads[..needed].iter().flatten().for_each(Thread::unpark);
        // SAFETY: only these workers' owner runs steps on the queue, and it is borrowed mutably.
        unsafe { self.shared.queue.run(tasks, job, wake) }
    }
}

impl Drop for Workers {
    /// Workers are told to leave but not joined, because a forked process has none to wait for.
    fn drop(&mut self) {
        self.shared.closed.store(true, Release);
        self.threads.iter().flatten().for_each(Thread::unpark);
    }
}

impl Shared {
    fn serve(&self, thread: usize) {
        let (mut spins, mut idle_since) = (0, Instant::now());
        while !self.closed.load(Acquire) {
            if self.queue.try_task(thread) {
                (spins, idle_since) = (0, Instant::now());
            } else if pause(&mut spins) && idle_since.elapsed() > IDLE_TIMEOUT {
                thread::park();
                idle_since = Instant::now();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn every_task_runs_once_before_run_returns() {
        let pool = Pool::new(4);
        for round in 0..2_000 {
            let runs: Vec<_> = (0..round % 9).map(|_| AtomicUsize::new(0)).collect();
            pool.run(runs.len(), &|task, _| _ = runs[task].fetch_add(1, Relaxed));
            assert!(runs.iter().all(|count| count.load(Relaxed) == 1));
        }
    }

    #[test]
    fn a_sleeping_worker_wakes_for_work() {
        let pool = Pool::new(2);
        pool.run(2, &|_, _| {});
        thread::sleep(20 * IDLE_TIMEOUT);

        // Neither task can finish until both have started.
        let both = std::sync::Barrier::new(2);
        let threads = AtomicUsize::new(0);
        pool.run(2, &|_, thread| {
            both.wait();
            threads.fetch_or(1 << thread, Relaxed);
        });
        assert_eq!(threads.into_inner(), 0b11);
    }

    #[test]
    fn a_pool_keeps_to_its_threads_beside_a_larger_one() {
        let (large, small) = (Pool::new(4), Pool::new(2));
        for _ in 0..200 {
            large.run(8, &|_, _| thread::yield_now());
            small.run(8, &|_, thread| {
                thread::yield_now();
                assert!(thread < 2);
            });
        }
    }

    #[test]
    fn a_task_may_use_a_pool_too() {
        let runs = AtomicUsize::new(0);
        Pool::new(2).run(4, &|_, _| Pool::new(2).run(3, &|_, _| _ = runs.fetch_add(1, Relaxed)));
        assert_eq!(runs.into_inner(), 12);
    }

    #[test]
    #[should_panic(expected = "a parallel task panicked")]
    fn a_panic_in_a_task_reaches_the_caller() {
        Pool::new(2).run(4, &|task, _| assert_ne!(task, 3));
    }
}
