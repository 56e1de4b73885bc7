//! Adds up the time spent on each kind of operation, when asked to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

type Totals = BTreeMap<&'static str, Duration>;

#[derive(Default)]
pub struct Profiler {
    is_on: bool,
    totals: Mutex<Totals>,
}

impl Profiler {
    pub fn set_enabled(&mut self, on: bool) {
        self.is_on = on;
        if on {
            self.lock().clear();
        }
    }

    #[cfg(feature = "gpu")]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    #[inline(always)]
    pub fn time(&self, kind: &'static str, work: impl FnOnce()) {
        let start = self.is_on.then(Instant::now);
        work();
        if let Some(start) = start {
            self.record(kind, start.elapsed());
        }
    }

    /// The longest first.
    pub fn totals(&self) -> Vec<(&'static str, Duration)> {
        let mut totals: Vec<_> = self.lock().clone().into_iter().collect();
        totals.sort_by_key(|&(_, time)| Reverse(time));
        totals
    }

    #[cold]
    fn record(&self, kind: &'static str, time: Duration) {
        *self.lock().entry(kind).or_default() += time;
    }

    fn lock(&self) -> MutexGuard<'_, Totals> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
