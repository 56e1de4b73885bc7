//! Stops a NaN or an impossible mask where it enters, while its copy, step and field are still known.

use std::ops::Range;

use rollick_env::{Batch, Kind, Leaf, Outcome, Spaces, Step, Values, VectorEnv};
use rollick_state::{State, StateError};

use crate::settings::check;
use crate::{Error, Result};

/// Finds observations that no network can read, and masks that leave nothing to choose.
pub struct ObservationCheck {
    leaves: Vec<(String, Leaf)>,
    /// Each leaf of an action, with the flags that each of its numbers has in a mask.
    choices: Vec<(String, Vec<usize>)>,
    mask_width: usize,
}

impl ObservationCheck {
    pub fn new(spaces: &Spaces) -> Self {
        let leaves = spaces.observation.leaves("obs").into_iter();
        let choices = spaces.action.leaves("action").into_iter();
        Self {
            leaves: leaves.map(|(path, leaf)| (path, leaf.clone())).collect(),
            choices: choices.map(|(path, leaf)| (path, leaf.mask_groups())).collect(),
            mask_width: spaces.action.mask_width(),
        }
    }

    /// Whether the batch was made for these spaces.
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
            && self.masks_fit(batch)
    }

    /// The first of `copies` that cannot be acted on, and what is wrong with it.
    pub fn first_fault(&self, batch: &Batch, copies: Range<usize>) -> Option<(usize, String)> {
        self.first_bad_number(batch, copies.clone()).or_else(|| self.first_bad_mask(batch, copies))
    }

    /// Refuses a caller's batch that has such a fault.
    pub fn ensure_no_fault(&self, batch: &Batch) -> Result<()> {
        match self.first_fault(batch, 0..batch.copies()) {
            Some((row, fault)) => Err(Error::Input(format!("observation {row} has {fault}"))),
            None => Ok(()),
        }
    }

    fn masks_fit(&self, batch: &Batch) -> bool {
        batch.masks().is_none_or(|masks| masks.len() == batch.copies() * self.mask_width)
    }

    fn first_bad_mask(&self, batch: &Batch, mut copies: Range<usize>) -> Option<(usize, String)> {
        let (masks, width) = (batch.masks()?, self.mask_width);
        if !self.masks_fit(batch) {
            let given = masks.len() / batch.copies();
            return Some((copies.start, format!("an action mask of {given} flags, not {width}")));
        }
        copies.find_map(|copy| Some((copy, self.mask_fault(&masks[copy * width..][..width])?)))
    }

    fn mask_fault(&self, mask: &[u8]) -> Option<String> {
        if let Some(flag) = mask.iter().find(|&&flag| flag > 1) {
            return Some(format!("an action mask that holds {flag}, not 0 or 1"));
        }

        let mut rest = mask;
        for (path, groups) in &self.choices {
            for (index, &flags) in groups.iter().enumerate() {
                if !rest.split_off(..flags)?.contains(&1) {
                    let place = if groups.len() > 1 { format!("[{index}]") } else { String::new() };
                    return Some(format!("an action mask with no legal value for {path}{place}"));
                }
            }
        }
        None
    }

    fn first_bad_number(&self, batch: &Batch, copies: Range<usize>) -> Option<(usize, String)> {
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
    /// Whether a reset must give action masks.
    pub needs_masks: bool,
    /// Whether the very first one did.
    pub began_with_masks: bool,
    check: ObservationCheck,
}

impl CheckedEnv {
    pub fn new(env: Box<dyn VectorEnv>) -> Self {
        let (step, check) = (Step::new(&*env), ObservationCheck::new(env.spaces()));
        Self { env, step, ticks: 0, needs_masks: false, began_with_masks: false, check }
    }

    pub fn copies(&self) -> usize {
        self.step.rewards.len()
    }

    pub fn reset(&mut self, seeds: &[u64]) -> Result<()> {
        self.env.reset(seeds, &mut self.step.observations).map_err(Error::Environment)?;
        let has_masks = self.step.observations.masks().is_some();
        self.began_with_masks |= has_masks && self.ticks == 0;
        check::that(
            has_masks || !self.needs_masks,
            "env.action_masks",
            "is on for a policy that acts with masks, but this environment gave none on reset; give \
             it an action_masks() method or info[\"action_mask\"], or set action_masks to false",
        )?;

        let fault = self.check.first_fault(&self.step.observations, 0..self.copies());
        fault.map_or(Ok(()), |(copy, fault)| {
            Err(Error::Training(format!("environment copy {copy} gave {fault}, on reset")))
        })
    }

    /// Takes the observations that were saved with open episodes.
    pub fn restore_observations(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.step.observations.restore(state)?;
        let fits = self.check.fits(&self.step.observations);
        if fits { Ok(()) } else { Err(state.error("masks", "has the wrong length")) }
    }

    pub fn advance(&mut self, actions: &[f32]) -> Result<()> {
        if actions.iter().any(|action| !action.is_finite()) {
            return Err(Error::diverged("the policy's action is not finite"));
        }
        self.env.step(actions, &mut self.step).map_err(Error::Environment)?;
        self.ticks += 1;
        self.replace_invalid_finals();

        self.first_fault().map_or(Ok(()), |(copy, fault)| {
            Err(Error::Training(format!(
                "environment copy {copy} gave {fault}, at its step {}",
                self.ticks
            )))
        })
    }

    /// Nothing follows a termination, so any last observation will do, as long as it is readable.
    fn replace_invalid_finals(&mut self) {
        let Step { observations, outcomes, final_observations: finals, .. } = &mut self.step;
        for copy in (0..outcomes.len()).filter(|&copy| outcomes[copy] == Outcome::Terminated) {
            if self.check.first_bad_number(finals, copy..copy + 1).is_some() {
                finals.observation(copy).copy_from(observations.view(copy));
            }
        }
    }

    fn first_fault(&self) -> Option<(usize, String)> {
        let Step { observations, rewards, outcomes, final_observations, .. } = &self.step;
        if let Some(copy) = rewards.iter().position(|&reward| !(reward as f32).is_finite()) {
            return Some((
                copy,
                format!("reward = {:?}, which is not a finite 32-bit float", rewards[copy]),
            ));
        }

        // Nothing acts on a final observation, so its mask may forbid everything.
        let mut cut = (0..outcomes.len()).filter(|&copy| outcomes[copy] == Outcome::Truncated);
        let in_final =
            cut.find_map(|copy| self.check.first_bad_number(final_observations, copy..copy + 1));
        in_final.or_else(|| self.check.first_fault(observations, 0..outcomes.len()))
    }
}
