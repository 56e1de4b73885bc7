//! Hands the tasks of one step to whichever threads ask, without a lock.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
#[cfg(not(loom))]
use std::{sync::atomic, thread};

#[cfg(loom)]
use loom::{sync::atomic, thread};

/// A model check must hear of every wait.
const SPINS_BEFORE_YIELDING: u32 = if cfg!(loom) { 1 } else { 256 };

/// Receives a task's number and the number of the thread that runs it; the caller is thread 0.
pub type Job<'a> = &'a (dyn Fn(usize, usize) + Sync);

#[derive(Default)]
pub struct Queue {
    job: atomic::AtomicPtr<Job<'static>>,
    /// An [`Unclaimed`].
    unclaimed: atomic::AtomicU64,
    unfinished: atomic::AtomicUsize,
    panicked: atomic::AtomicBool,
}

/// The tasks `first..end`, for threads numbered below `threads`. The caller claims from the front
/// and workers from the back, so a task tends to return to the core that has its data.
#[derive(Clone, Copy)]
pub struct Unclaimed {
    pub threads: u16,
    pub first: u16,
    pub end: u16,
}

impl Queue {
    /// Offers the tasks, calls `wake`, and works as thread 0 until all have finished.
    ///
    /// # Safety
    ///
    /// No other call of this may be under way on the queue, and `wake` must not unwind.
    pub unsafe fn run(&self, tasks: Unclaimed, job: Job<'_>, wake: impl FnOnce()) {
        self.job.store((&raw const job).cast_mut().cast(), Relaxed);
        self.unfinished.store(tasks.end.into(), Relaxed);
        self.unclaimed.store(tasks.pack(), Release);
        wake();

        while self.try_task(0) {}
        let mut spins = 0;
        while self.unfinished.load(Acquire) > 0 {
            pause(&mut spins);
        }
        assert!(!self.panicked.swap(false, Relaxed), "a parallel task panicked");
    }

    /// Runs one task, unless all are claimed.
    pub fn try_task(&self, thread: usize) -> bool {
        let claim = |packed| Unclaimed::unpack(packed).claim(thread);
        let rest = |packed| claim(packed).map(|(_, rest)| rest.pack());
        let before = self.unclaimed.fetch_update(AcqRel, Acquire, rest);
        let Some((task, _)) = before.ok().and_then(claim) else { return false };

        // SAFETY: the claim succeeded, so it saw `run` publish this job, and `run` neither returns
        // nor unwinds, and so keeps the job alive, until the task is counted as finished below.
        let job = unsafe { *self.job.load(Relaxed) };
        if panic::catch_unwind(AssertUnwindSafe(|| job(task.into(), thread))).is_err() {
            self.panicked.store(true, Relaxed);
        }
        self.unfinished.fetch_sub(1, Release);
        true
    }
}

impl Unclaimed {
    fn pack(self) -> u64 {
        u64::from(self.threads) << 32 | u64::from(self.first) << 16 | u64::from(self.end)
    }

    fn unpack(packed: u64) -> Self {
        Self { threads: (packed >> 32) as u16, first: (packed >> 16) as u16, end: packed as u16 }
    }

    /// The task that a thread would take, and the rest.
    fn claim(self, thread: usize) -> Option<(u16, Self)> {
        let Self { threads, first, end } = self;
        (first < end && thread < threads.into()).then(|| match thread {
            0 => (first, Self { first: first + 1, ..self }),
            _ => (end - 1, Self { end: end - 1, ..self }),
        })
    }
}

/// Waits a moment. Now and then it offers the core to other threads, and says so.
pub fn pause(spins: &mut u32) -> bool {
    *spins = (*spins + 1) % SPINS_BEFORE_YIELDING;
    match *spins {
        0 => thread::yield_now(),
        _ => std::hint::spin_loop(),
    }
    *spins == 0
}

/// Loom tries the orders in which threads may run and see each other's writes, and fails on a race.
#[cfg(all(test, loom))]
mod model {
    use loom::cell::UnsafeCell;
    use loom::sync::Arc;

    use super::*;

    /// Plain memory, which only the queue keeps threads from using at once.
    #[derive(Default)]
    struct Unguarded(UnsafeCell<usize>);

    // SAFETY: loom checks every access, and panics before a race.
    unsafe impl Sync for Unguarded {}

    impl Unguarded {
        fn add(&self, amount: usize) -> usize {
            // SAFETY: as above.
            self.0.with_mut(|number| unsafe {
                *number += amount;
                *number
            })
        }
    }

    /// Runs steps of `(threads, tasks)` in turn, beside workers that each ask so many times.
    fn check(steps: &'static [(u16, u16)], asks: &'static [usize]) {
        // With two workers, trying every order takes too long.
        let mut model = loom::model::Builder::new();
        model.preemption_bound = (asks.len() > 1).then_some(2);
        model.check(move || {
            let queue = Arc::new(Queue::default());
            let start = |(thread, &asks)| {
                let queue = Arc::clone(&queue);
                thread::spawn(move || (0..asks).for_each(|_| _ = queue.try_task(thread)))
            };
            let workers: Vec<_> = (1..).zip(asks).map(start).collect();

            for (step, &(threads, end)) in (1..).zip(steps) {
                let cells: Vec<_> = (0..end).map(|_| Unguarded::default()).collect();
                cells.iter().for_each(|cell| _ = cell.add(100));
                let job = |task: usize, thread: usize| {
                    assert!(thread < threads.into());
                    cells[task].add(step);
                };
                // SAFETY: only this thread runs steps.
                unsafe { queue.run(Unclaimed { threads, first: 0, end }, &job, || {}) };
                assert!(cells.iter().all(|cell| cell.add(0) == 100 + step));
            }
            workers.into_iter().for_each(|worker| worker.join().unwrap());
        });
    }

    #[test]
    fn each_task_runs_once_between_what_the_caller_writes_and_reads() {
        check(&[(3, 3)], &[1, 1]);
    }

    #[test]
    fn a_late_worker_never_runs_the_step_before() {
        check(&[(2, 2), (2, 2)], &[2]);
    }

    #[test]
    fn a_worker_that_a_step_leaves_out_takes_none_of_its_tasks() {
        check(&[(2, 2), (1, 2)], &[2]);
    }
}
