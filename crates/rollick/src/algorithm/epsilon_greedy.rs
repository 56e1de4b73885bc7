//! Exploring by random discrete actions.

use crate::Result;
use crate::settings::check;

/// The chance of a random discrete action, which falls in a straight line and then stays.
#[derive(Clone, Copy, Debug)]
pub struct EpsilonGreedy {
    /// The chance at the start.
    pub initial: f64,
    /// The chance at the end.
    pub last: f64,
    /// The share of the run over which it falls.
    pub fraction: f64,
}

impl EpsilonGreedy {
    /// The chance when `remaining` of the run is left.
    pub(crate) fn at(self, remaining: f64) -> f64 {
        match (1.0 - remaining) / self.fraction {
            share @ ..1.0 => self.initial + share * (self.last - self.initial),
            _ => self.last,
        }
    }

    pub(super) fn validate(self) -> Result<()> {
        check::within("algo.exploration_fraction", self.fraction, 0.0..=1.0)?;
        check::within("algo.exploration_initial_eps", self.initial, 0.0..=1.0)?;
        check::within("algo.exploration_final_eps", self.last, 0.0..=1.0)
    }
}
