//! A thread pool for parallel steps that last tens of microseconds.
//!
//! The calling thread works too, and takes every task that no worker has claimed. A step
//! therefore never waits for a worker to wake, and training stays on the caller's thread,
//! where Python environments and signal handlers need it.
#![allow(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long an idle worker stays awake: longer than the gaps between one update's steps.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1);
const SPINS_BEFORE_YIELDING: u32 = 256;

/// Receives a task's number and the number of the thread that runs it; the caller is thread 0.
type Job<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub struct Pool {
    queue: Arc<Queue>,
    workers: Vec<Thread>,
}

#[derive(Default)]
struct Queue {
    job: AtomicPtr<Job<'static>>,
    /// The unclaimed tasks `first..end`, as `first << 32 | end`. The caller claims from the front
    /// and workers from the back, so a task tends to return to the core that has its data.
    unclaimed: AtomicU64,
    unfinished: AtomicUsize,
    panicked: AtomicBool,
    closed: AtomicBool,
}

impl Pool {
    /// A pool of up to `threads` threads, the caller included. A thread that the system refuses
    /// costs only speed.
    pub fn new(threads: usize) -> Self {
        let queue = Arc::new(Queue::default());
        let spawn = |number| {
            let queue = Arc::clone(&queue);
            let builder = thread::Builder::new().name(format!("rollick-{number}"));
            Some(builder.spawn(move || queue.serve(number)).ok()?.thread().clone())
        };
        Self { workers: (1..threads).filter_map(spawn).collect(), queue }
    }

    /// Runs tasks `0..tasks`, and returns when all have finished.
    pub fn run(&mut self, tasks: usize, job: Job<'_>) {
        let queue = &*self.queue;
        let end = u32::try_from(tasks).expect("a pass has a handful of tasks");

        queue.job.store((&raw const job).cast_mut().cast(), Relaxed);
        queue.unfinished.store(tasks, Relaxed);
        queue.unclaimed.store(end.into(), Release);
        self.workers.iter().take(tasks.saturating_sub(1)).for_each(Thread::unpark);

        while queue.try_task(0) {}
        let mut spins = 0;
        while queue.unfinished.load(Acquire) > 0 {
            pause(&mut spins);
        }
        assert!(!queue.panicked.swap(false, Relaxed), "a parallel task panicked");
    }

    /// Gives each item to `job` on some thread, and returns when all are done.
    pub fn for_each<I>(&mut self, items: I, job: impl Fn(I::Item) + Sync)
    where
        I: ExactSizeIterator + Send,
    {
        let tasks = items.len();
        if tasks < 2 || self.workers.is_empty() {
            return items.for_each(job);
        }

        let items = Mutex::new(items);
        self.run(tasks, &|_, _| {
            let item = items.lock().unwrap_or_else(PoisonError::into_inner).next();
            job(item.expect("an item for each task"));
        });
    }
}

impl Drop for Pool {
    /// Workers are told to leave but not joined, because a forked process has none to wait for.
    fn drop(&mut self) {
        self.queue.closed.store(true, Release);
        self.workers.iter().for_each(Thread::unpark);
    }
}

impl Queue {
    fn serve(&self, thread: usize) {
        let (mut spins, mut idle_since) = (0, Instant::now());
        while !self.closed.load(Acquire) {
            if self.try_task(thread) {
                (spins, idle_since) = (0, Instant::now());
            } else if pause(&mut spins) && idle_since.elapsed() > IDLE_TIMEOUT {
                thread::park();
                idle_since = Instant::now();
            }
        }
    }

    /// Runs one task, unless all are claimed.
    fn try_task(&self, thread: usize) -> bool {
        let split = |packed: u64| ((packed >> 32) as usize, packed as u32 as usize);
        let claim = |packed| {
            let (first, end) = split(packed);
            (first < end).then(|| if thread == 0 { packed + (1 << 32) } else { packed - 1 })
        };
        let Ok(before) = self.unclaimed.fetch_update(AcqRel, Acquire, claim) else { return false };
        let task = if thread == 0 { split(before).0 } else { split(before).1 - 1 };

        // SAFETY: the claim succeeded, so it saw `run` publish this job, and `run` neither returns
        // nor unwinds, and so keeps the job alive, until the task is counted as finished below.
        let job = unsafe { *self.job.load(Relaxed) };
        if panic::catch_unwind(AssertUnwindSafe(|| job(task, thread))).is_err() {
            self.panicked.store(true, Relaxed);
        }
        self.unfinished.fetch_sub(1, Release);
        true
    }
}

/// Waits a moment. Now and then it offers the core to other threads, and says so.
fn pause(spins: &mut u32) -> bool {
    *spins = (*spins + 1) % SPINS_BEFORE_YIELDING;
    match *spins {
        0 => thread::yield_now(),
        _ => std::hint::spin_loop(),
    }
    *spins == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_before_run_returns() {
        let mut pool = Pool::new(4);
        for round in 0..2_000 {
            let runs: Vec<_> = (0..round % 9).map(|_| AtomicUsize::new(0)).collect();
            pool.run(runs.len(), &|task, _| _ = runs[task].fetch_add(1, Relaxed));
            assert!(runs.iter().all(|count| count.load(Relaxed) == 1));
        }
    }

    #[test]
    fn a_sleeping_worker_wakes_for_work() {
        let mut pool = Pool::new(2);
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
    #[should_panic(expected = "a parallel task panicked")]
    fn a_panic_in_a_task_reaches_the_caller() {
        Pool::new(2).run(4, &|task, _| assert_ne!(task, 3));
    }
}
