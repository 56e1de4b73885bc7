//! Generalised advantage estimation (Schulman et al. 2016), and centring.

use rollick_env::Outcome;
use rollick_graph::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const CENTRING_EPSILON: f32 = 1e-8;

/// The samples over which advantages are centred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AdvantageScope {
    /// Each minibatch on its own.
    Minibatch,
    /// The whole rollout.
    Rollout,
}

/// Experience as `[step][copy]`.
pub struct Trajectories<'a> {
    pub rewards: &'a [f32],
    pub outcomes: &'a [Outcome],
    /// One step longer than the rest: it ends with the values of where the copies ended up.
    pub values: &'a [f32],
    /// Read only where an episode was truncated.
    pub final_values: &'a [f32],
}

impl Trajectories<'_> {
    pub fn advantages(&self, gamma: f32, lambda: f32, advantages: &mut [f32]) {
        let copies = self.values.len() - self.rewards.len();
        for row in (0..self.rewards.len()).rev() {
            let (next_value, next_advantage) = match self.outcomes[row] {
                Outcome::Continued => (
                    self.values[row + copies],
                    advantages.get(row + copies).copied().unwrap_or(0.0),
                ),
                Outcome::Truncated => (self.final_values[row], 0.0),
                // An idle row follows an ending, so nothing is built on it, and it is never trained on.
                Outcome::Terminated | Outcome::Idle => (0.0, 0.0),
            };
            let surprise = self.rewards[row] + gamma * next_value - self.values[row];
            advantages[row] = surprise + gamma * lambda * next_advantage;
        }
    }
}

/// Zero mean and unit population deviation over the batch.
pub fn centred(advantage: Tensor) -> Tensor {
    let offset = advantage - advantage.batch_mean();
    offset / (offset.square().batch_mean().sqrt() + CENTRING_EPSILON)
}

/// Like [`centred`], over the given rows of a whole rollout.
pub fn centre(advantages: &mut [f32], rows: &[u32]) {
    let (mean, variance) = mean_and_variance(advantages, rows);
    let scale = variance.sqrt() + f64::from(CENTRING_EPSILON);
    advantages
        .iter_mut()
        .for_each(|advantage| *advantage = ((f64::from(*advantage) - mean) / scale) as f32);
}

pub fn mean_and_variance(values: &[f32], rows: &[u32]) -> (f64, f64) {
    let values = || rows.iter().map(|&row| f64::from(values[row as usize]));
    let mean = values().sum::<f64>() / rows.len() as f64;
    (mean, values().map(|x| (x - mean).powi(2)).sum::<f64>() / rows.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Outcome::{Continued, Terminated, Truncated};

    /// Three steps that end with `last`, where the auto-reset observation is worth `next`.
    fn assert_advantages(last: Outcome, next: f32, final_value: f32, expected: [f32; 3]) {
        let mut advantages = [f32::NAN; 3];
        let trajectories = Trajectories {
            rewards: &[1.0, 0.0, 2.0],
            outcomes: &[Continued, Continued, last],
            values: &[0.5, 1.0, 1.5, next],
            final_values: &[f32::NAN, f32::NAN, final_value],
        };
        trajectories.advantages(0.9, 0.8, &mut advantages);
        assert!(
            advantages.iter().zip(expected).all(|(a, e)| (a - e).abs() < 1e-5),
            "{advantages:?}"
        );
    }

    #[test]
    fn termination_bootstraps_from_nothing() {
        assert_advantages(Terminated, f32::NAN, f32::NAN, [1.9112, 0.71, 0.5]);
    }

    #[test]
    fn truncation_bootstraps_from_the_final_observation() {
        assert_advantages(Truncated, f32::NAN, 2.0, [2.84432, 2.006, 2.3]);
    }

    #[test]
    fn the_end_of_a_rollout_bootstraps_from_the_next_observation() {
        assert_advantages(Continued, 2.0, f32::NAN, [2.84432, 2.006, 2.3]);
    }

    #[test]
    fn nothing_crosses_an_ending_or_passes_between_copies() {
        let mut advantages = [f32::NAN; 4];
        let trajectories = Trajectories {
            rewards: &[1.0, 10.0, 100.0, 1000.0],
            outcomes: &[Truncated, Continued, Continued, Continued],
            values: &[0.0; 6],
            final_values: &[0.0; 4],
        };
        trajectories.advantages(0.5, 1.0, &mut advantages);
        assert_eq!(advantages, [1.0, 510.0, 100.0, 1000.0]);
    }
}
