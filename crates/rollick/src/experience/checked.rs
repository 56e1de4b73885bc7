//! Stops a NaN where it enters, while its copy, step and field are still known.

use std::ops::Range;

use rollick_env::{Batch, Kind, Leaf, Space, Step, Values, VectorEnv};

use crate::{Error, Result};

/// Finds observations that no network can read.
pub struct ObservationCheck {
    leaves: Vec<(String, Leaf)>,
}

impl ObservationCheck {
    pub fn new(space: &Space) -> Self {
        Self {
            leaves: space
                .leaves("obs")
                .into_iter()
                .map(|(path, leaf)| (path, leaf.clone()))
                .collect(),
        }
    }

    /// Whether the batch was made for this space.
    pub fn fits(&self, batch: &Batch) -> bool {
        let fits = |((_, leaf), values): (&(String, Leaf), &Values)| match values {
            Values::Bytes(bytes) => {
                leaf.dtype.is_byte() && bytes.len() == batch.copies() * leaf.size()
            }
            Values::Floats(floats) => {
                !leaf.dtype.is_byte() && floats.len() == batch.copies() * leaf.size()
            }
        };
        self.leaves.len() == batch.leaves().len()
            && self.leaves.iter().zip(batch.leaves()).all(fits)
    }

    /// The first of `copies` with a bad number, and what is wrong with it.
    pub fn first_fault(&self, batch: &Batch, copies: Range<usize>) -> Option<(usize, String)> {
        self.leaves.iter().zip(batch.leaves()).enumerate().find_map(
            |(index, ((path, leaf), values))| {
                let (mut span, size) = (batch.span(index, copies.clone()), leaf.size());
                let number = |at: usize| match values {
                    Values::Bytes(bytes) => f64::from(bytes[at]),
                    Values::Floats(floats) => f64::from(floats[at]),
                };

                let (at, problem) = match (&leaf.kind, values) {
                    (Kind::Box { .. }, Values::Bytes(_)) => return None,
                    (Kind::Box { .. }, Values::Floats(floats)) => {
                        // Without an early exit, the usual case runs on vectors.
                        if floats[span.clone()]
                            .iter()
                            .fold(true, |finite, x| finite & x.is_finite())
                        {
                            return None;
                        }
                        (
                            span.find(|&at| !floats[at].is_finite())?,
                            "is not a finite 32-bit float".to_owned(),
                        )
                    }
                    _ => (
                        span.find(|&at| !leaf.admits(at % size, number(at)))?,
                        format!("is outside {leaf}"),
                    ),
                };
                Some((
                    at / size,
                    format!("{path}[{}] = {}, which {problem}", at % size, number(at)),
                ))
            },
        )
    }
}

/// An environment with the buffers for its steps, whose every output is checked.
pub struct CheckedEnv {
    pub env: Box<dyn VectorEnv>,
    pub step: Step,
    /// The steps that each copy has taken.
    pub ticks: u64,
    check: ObservationCheck,
}

impl CheckedEnv {
    pub fn new(env: Box<dyn VectorEnv>) -> Self {
        Self {
            step: Step::new(&*env),
            ticks: 0,
            check: ObservationCheck::new(&env.spaces().observation),
            env,
        }
    }

    pub fn copies(&self) -> usize {
        self.step.rewards.len()
    }

    pub fn reset(&mut self, seeds: &[u64]) -> Result<()> {
        self.env.reset(seeds, &mut self.step.observations).map_err(Error::Environment)?;
        let fault = self.check.first_fault(&self.step.observations, 0..self.copies());
        fault.map_or(Ok(()), |(copy, fault)| {
            Err(Error::Training(format!("environment copy {copy} gave {fault}, on reset")))
        })
    }

    pub fn advance(&mut self, actions: &[f32]) -> Result<()> {
        if actions.iter().any(|action| !action.is_finite()) {
            return Err(Error::diverged("the policy's action is not finite"));
        }
        self.env.step(actions, &mut self.step).map_err(Error::Environment)?;
        self.ticks += 1;

        self.first_fault().map_or(Ok(()), |(copy, fault)| {
            Err(Error::Training(format!(
                "environment copy {copy} gave {fault}, at its step {}",
                self.ticks
            )))
        })
    }

    fn first_fault(&self) -> Option<(usize, String)> {
        let Step { observations, rewards, outcomes, final_observations, .. } = &self.step;
        if let Some(copy) = rewards.iter().position(|&reward| !(reward as f32).is_finite()) {
            return Some((
                copy,
                format!("reward = {:?}, which is not a finite 32-bit float", rewards[copy]),
            ));
        }

        let mut ended = (0..outcomes.len()).filter(|&copy| outcomes[copy].is_ending());
        let in_final =
            ended.find_map(|copy| self.check.first_fault(final_observations, copy..copy + 1));
        in_final.or_else(|| self.check.first_fault(observations, 0..outcomes.len()))
    }
}
