//! Finds out whether a loop runs faster on one thread than on all, by trying both.
//!
//! Short steps lose by being shared when another process holds a core, or when two cores are halves
//! of one. Only the clock can tell, and the answer may change while the loop runs.

use std::time::Duration;

/// Long enough to include some of the scheduler's interruptions.
const WINDOW: Duration = Duration::from_millis(25);
/// An iteration this long has nothing to lose by threads, and too much by a trial without them.
const LONG_ITERATION: Duration = Duration::from_millis(150);
/// The time between two trials, as a multiple of the time that the last one lost.
const PATIENCE: f64 = 100.0;
/// The windows before a new choice is tried again. Each win multiplies them by as many.
const FIRST_HOLD: f64 = 4.0;
/// One thread that takes this much longer has lost by more than noise.
const CLEAR_LOSS: f64 = 0.5;

/// Takes the time of each iteration, and says how to run the next.
#[derive(Debug)]
pub struct Tuner {
    prefers_alone: bool,
    /// The time and the work in the open window.
    window: (Duration, f64),
    /// During a trial of the other way, the preferred one's seconds for a unit of work.
    to_beat: Option<f64>,
    /// The windows until the next trial, and those that there were after the last.
    countdown: f64,
    hold: f64,
}

impl Default for Tuner {
    fn default() -> Self {
        let (window, countdown) = ((Duration::ZERO, 0.0), FIRST_HOLD);
        Self { prefers_alone: false, window, to_beat: None, countdown, hold: countdown }
    }
}

impl Tuner {
    /// Whether the next iteration is to run on one thread.
    pub fn is_alone(&self) -> bool {
        self.prefers_alone != self.to_beat.is_some()
    }

    /// Notes an iteration, which did so many units of work.
    pub fn record(&mut self, time: Duration, work: f64) {
        if time > LONG_ITERATION && !self.is_alone() {
            *self = Self::default();
            return;
        }
        self.window = (self.window.0 + time, self.window.1 + work);
        if self.window.0 < WINDOW || self.window.1 <= 0.0 {
            return;
        }
        let (time, work) = std::mem::take(&mut self.window);
        let cost = time.as_secs_f64() / work;

        match self.to_beat.take() {
            None => {
                self.countdown -= 1.0;
                self.to_beat = (self.countdown <= 0.0).then_some(cost);
            }
            Some(preferred) => {
                // A close choice earns its patience bit by bit, so a noisy window does little harm.
                let loss = cost / preferred - 1.0;
                let is_clear = loss > CLEAR_LOSS && !self.prefers_alone;
                let earned =
                    (PATIENCE * loss).min(if is_clear { f64::MAX } else { FIRST_HOLD * self.hold });
                self.prefers_alone ^= cost < preferred;
                self.hold = earned.max(FIRST_HOLD);
                self.countdown = self.hold;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time of some iterations, as a multiple of the least that they could take.
    fn regret(tuner: &mut Tuner, [shared, alone]: [u64; 2], iterations: u64) -> f64 {
        let mut total = 0;
        for _ in 0..iterations {
            let micros = if tuner.is_alone() { alone } else { shared };
            tuner.record(Duration::from_micros(micros), 1.0);
            total += micros;
        }
        total as f64 / (iterations * shared.min(alone)) as f64
    }

    #[test]
    fn it_loses_little_to_the_better_way_and_follows_a_change() {
        let mut tuner = Tuner::default();
        for times in [[1_000, 1_900], [2_600, 2_000], [2_000, 2_050], [400, 2_000], [9_000, 2_000]]
        {
            regret(&mut tuner, times, 30_000);
            assert!(regret(&mut tuner, times, 100_000) < 1.015, "{times:?}");
        }
    }

    #[test]
    fn long_iterations_always_keep_their_threads() {
        assert_eq!(regret(&mut Tuner::default(), [200_000, 900_000], 100), 1.0);
    }
}
