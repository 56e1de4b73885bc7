//! Generalised advantage estimation (Schulman et al. 2016), and the rescaling of its results.

use rollick_env::Outcome;
use rollick_graph::{Blueprint, Column, Element, Executor, Tensor, Variable};

use crate::algorithm::on_policy::OnPolicySettings;

const EPSILON: f64 = 1e-8;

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
            let td_error = self.rewards[row] + gamma * next_value - self.values[row];
            advantages[row] = td_error + gamma * lambda * next_advantage;
        }
    }
}

/// A rollout's advantages. Programs see them rescaled by the statistics of a chosen batch.
pub struct Advantages {
    pub raw: Vec<f32>,
    pub column: Column,
    /// What is subtracted, and what the rest is multiplied by.
    rescaling: Variable,
    centres: bool,
    corrects_bias: bool,
    makes_positive: bool,
}

impl Advantages {
    pub fn declare(blueprint: &mut Blueprint, rows: usize, settings: &OnPolicySettings) -> Self {
        Self {
            raw: Vec::new(),
            column: blueprint.column(Element::F32, &[], rows),
            rescaling: blueprint.scratch(&[2]),
            centres: settings.normalize_advantage,
            corrects_bias: settings.bessel_correction,
            makes_positive: settings.positive_advantage,
        }
    }

    /// Takes `[batch]` raw advantages.
    pub fn rescaled(&self, raw: Tensor) -> Tensor {
        let [origin, factor] = [0, 1].map(|i| self.rescaling.read().slice(i, 1).reshape(&[]));
        let rescaled = (raw - origin) * factor;
        if self.makes_positive { rescaled + EPSILON as f32 } else { rescaled }
    }

    /// Makes [`Advantages::rescaled`] centred or positive over these raw advantages.
    pub fn rescale_over(
        &self,
        executor: &mut dyn Executor,
        raw: impl Iterator<Item = f32> + Clone,
    ) {
        let (mut origin, mut factor) = (0.0, 1.0);
        let count = self.corrects_bias.then(|| raw.clone().count() as f64);
        if self.centres && count != Some(1.0) {
            let (mean, variance) = mean_and_variance(raw.clone());
            let variance = count.map_or(variance, |count| variance * count / (count - 1.0));
            (origin, factor) = (mean as f32, (variance.sqrt() + EPSILON).recip() as f32);
        }
        if self.makes_positive {
            origin = raw.fold(f32::INFINITY, f32::min);
        }
        executor.write(self.rescaling, &[origin, factor]);
    }
}

pub fn mean_and_variance(values: impl Iterator<Item = f32> + Clone) -> (f64, f64) {
    let values = values.map(f64::from);
    let (count, sum) = values.clone().fold((0.0, 0.0), |(count, sum), x| (count + 1.0, sum + x));
    (sum / count, values.map(|x| (x - sum / count).powi(2)).sum::<f64>() / count)
}

#[cfg(test)]
mod tests {
    use rollick_graph::{Cpu, Rows, Values};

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
    fn rescaling_centres_and_then_shifts_and_ignores_other_rows() {
        let expectations =
            [(true, false, [-1.0, 1.0]), (false, true, [1e-8, 4.0]), (true, true, [1e-8, 2.0])];
        for (centres, positive, expected) in expectations {
            let mut blueprint = Blueprint::default();
            let settings = OnPolicySettings {
                normalize_advantage: centres,
                positive_advantage: positive,
                ..OnPolicySettings::default()
            };
            let mut advantages = Advantages::declare(&mut blueprint, 3, &settings);
            let seen = blueprint.column(Element::F32, &[], 3);
            let program = blueprint.program(3, |outputs| {
                outputs.store(seen, advantages.rescaled(advantages.column.read()))
            });

            let (mut cpu, mut values) = (Cpu::new(&blueprint, 1), [0.0; 2]);
            advantages.raw = vec![3.0, 7.0, -1e9];
            cpu.write_rows(advantages.column, 0, Values::F32(&advantages.raw));
            advantages.rescale_over(&mut cpu, advantages.raw[..2].iter().copied());
            cpu.run(program, Rows::Range(0..2));
            cpu.read_rows(seen, 0, &mut values);
            assert_eq!(values, expected);
        }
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
