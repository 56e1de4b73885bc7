//! One progress display for many jobs: a bar on a terminal, and an occasional line anywhere else.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

use crate::console;
use crate::progress::LINE_INTERVAL;

/// The bar's units in one item.
const TICKS: f64 = 1_000.0;

pub struct BatchProgress {
    bar: ProgressBar,
    /// What the items are, such as "runs".
    noun: &'static str,
    counts: Mutex<Counts>,
}

struct Counts {
    /// How much of each item is done.
    shares: Vec<f64>,
    ended: usize,
    printed: Instant,
    notices: HashSet<String>,
}

impl BatchProgress {
    pub fn new(count: usize, noun: &'static str) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {msg}, {eta} left");
        let bar = ProgressBar::new(count as u64 * TICKS as u64)
            .with_style(style.expect("a valid template"));
        let counts = Counts {
            shares: vec![0.0; count],
            ended: 0,
            printed: Instant::now(),
            notices: HashSet::new(),
        };
        Self { bar, noun, counts: Mutex::new(counts) }
    }

    pub fn advance(&self, item: usize, share: f64) {
        let mut counts = self.counts();
        counts.shares[item] = share.min(1.0);

        let (done, count) = (counts.shares.iter().sum::<f64>(), counts.shares.len());
        let percent = 100.0 * done / count as f64;
        let status = format!("{percent:.0}%, {} of {count} {} done", counts.ended, self.noun);
        if self.bar.is_hidden() && counts.printed.elapsed() >= LINE_INTERVAL {
            console::note(&status);
            counts.printed = Instant::now();
        }
        self.bar.set_message(status);
        self.bar.set_position((done * TICKS) as u64);
    }

    /// Closes an item, with a line that stays.
    pub fn end(&self, item: usize, line: impl Display) {
        let mut counts = self.counts();
        (counts.ended, counts.printed) = (counts.ended + 1, Instant::now());
        self.bar.suspend(|| console::note(line));
        drop(counts);
        self.advance(item, 1.0);
    }

    /// Shows the notices that no other job has given.
    pub fn show_notices(&self, notices: &[String]) {
        for notice in notices.iter().filter(|&notice| self.counts().notices.insert(notice.clone()))
        {
            self.bar.suspend(|| console::notice(notice));
        }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().expect("nothing panics while it holds the counts")
    }
}

impl Drop for BatchProgress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
