//! When a timed checkpoint is due.

use std::time::{Duration, Instant};

/// Training gets this many times as long as the last save took, so saving is at most 5% of a run.
const TRAINING_PER_SAVING: u32 = 19;

/// When the last checkpoint was finished, and what it cost.
pub struct CheckpointTimer {
    finished: Instant,
    cost: Duration,
}

impl Default for CheckpointTimer {
    fn default() -> Self {
        Self { finished: Instant::now(), cost: Duration::ZERO }
    }
}

impl CheckpointTimer {
    /// Follows a checkpoint that was begun at `started`.
    pub fn after_saving(started: Instant) -> Self {
        Self { finished: Instant::now(), cost: started.elapsed() }
    }

    pub fn is_due(&self, every_seconds: f64) -> bool {
        let elapsed = self.finished.elapsed();
        elapsed.as_secs_f64() >= every_seconds && elapsed >= TRAINING_PER_SAVING * self.cost
    }
}
