//! Mixture regularisation (Wang et al. 2020): train on blends of two samples, which makes the policy
//! and the value smooth between observations.

use std::ops::{Add, Mul, Sub};

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Beta;
use rollick_graph::{Blueprint, Column, Element, Executor, Program, Rows, Tensor, Values};
use rollick_state::Random;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Method, Regularizer, Setup, Stage};
use crate::Result;
use crate::context::Context;
use crate::network::Encoded;
use crate::settings::check;

/// The settings of mixture regularisation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Mixreg {
    /// What is blended.
    pub mode: MixMode,
    /// Shares are drawn from Beta(α, α). A smaller α keeps them nearer to 0 and 1.
    pub alpha: f64,
}

/// What is blended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MixMode {
    /// The observations, and all that the losses aim for.
    Mixreg,
    /// The observations alone.
    Mixobs,
    /// Nothing.
    Nomix,
}

impl Default for Mixreg {
    fn default() -> Self {
        Self { mode: MixMode::Mixreg, alpha: 0.2 }
    }
}

/// The sample with the larger share keeps its action. Rather than swap the two when a draw is below
/// ½, each sample leads one pair, which gives the same distribution.
fn partner_share(draw: f32) -> f32 {
    draw.min(1.0 - draw)
}

fn blend<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>>(
    own: T,
    partner: T,
    share: T,
) -> T {
    own + share * (partner - own)
}

impl Method for Mixreg {
    fn validate(&self, _: Context<'_>) -> Result<()> {
        check::within("regularizer.mixreg.alpha", self.alpha, 1e-3..=1e3)?;
        let is_idle = self.mode == MixMode::Nomix && self.alpha != Self::default().alpha;
        check::that(!is_idle, "regularizer.mixreg.alpha", "has no effect in the nomix mode")
    }

    fn declare(&self, setup: &mut Setup<'_>) -> Result<Box<dyn Regularizer>> {
        let mut column =
            |dims: &[usize]| setup.blueprint.batch_column(Element::F32, dims, setup.rows);
        Ok(Box::new(Mixer {
            mode: self.mode,
            draws: Beta::new(self.alpha as f32, self.alpha as f32).expect("α is positive"),
            share_column: column(&[]),
            shares: Vec::new(),
            leaves: setup.preprocessor.encoded_dims().map(column).collect(),
            rows: setup.rows,
            targets: Vec::new(),
            partners: Vec::new(),
            fetch: None,
        }))
    }
}

/// Its columns hold each row's partner, by position in the batch.
struct Mixer {
    mode: MixMode,
    draws: Beta<f32>,
    rows: usize,
    partners: Vec<u32>,
    shares: Vec<f32>,
    share_column: Column,
    leaves: Vec<Column>,
    /// The targets, if they are blended.
    targets: Vec<Column>,
    /// Fills the columns, when it is run on the partners.
    fetch: Option<Program>,
}

impl Regularizer for Mixer {
    fn attach(
        &mut self,
        blueprint: &mut Blueprint,
        encoded: &dyn Fn() -> Encoded,
        targets: &[&dyn Fn() -> Tensor],
    ) {
        let blended = targets.iter().filter(|_| self.mode == MixMode::Mixreg);
        self.targets =
            blended.map(|_| blueprint.batch_column(Element::F32, &[], self.rows)).collect();
        self.fetch = (self.mode != MixMode::Nomix).then(|| {
            blueprint.program(self.rows, |outputs| {
                self.leaves
                    .iter()
                    .zip(encoded().0.leaves)
                    .for_each(|(&column, leaf)| outputs.store(column, leaf));
                self.targets
                    .iter()
                    .zip(targets)
                    .for_each(|(&column, target)| outputs.store(column, target()));
            })
        });
    }

    fn alter(&self, encoded: &mut Encoded, stage: Stage) {
        if stage == Stage::Training && self.mode != MixMode::Nomix {
            for (leaf, partner) in encoded.0.leaves.iter_mut().zip(&self.leaves) {
                *leaf = blend(*leaf, partner.read(), self.share_column.read());
            }
        }
    }

    fn alter_targets(&self, targets: &mut [Tensor]) {
        for (target, partner) in targets.iter_mut().zip(&self.targets) {
            *target = blend(*target, partner.read(), self.share_column.read());
        }
    }

    fn host_target(&self, column: &[f32], position: usize, value: f32) -> f32 {
        match self.mode {
            MixMode::Mixreg => {
                blend(value, column[self.partners[position] as usize], self.shares[position])
            }
            _ => value,
        }
    }

    fn before_learning(&mut self, executor: &mut dyn Executor, random: &mut Random, rows: &[u32]) {
        let Some(fetch) = self.fetch else { return };
        rows.clone_into(&mut self.partners);
        self.partners.shuffle(random);
        executor.run(fetch, Rows::Indices(&self.partners));

        self.shares.resize(rows.len(), 0.0);
        self.shares.fill_with(|| partner_share(random.sample(self.draws)));
        executor.write_rows(self.share_column, 0, Values::F32(&self.shares));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quarter_of_one_sample_goes_with_the_action_of_the_other() {
        // Observations of 0 and 8, with advantages of 1 and −1. The second sample leads.
        for draw in [0.25, 0.75] {
            assert_eq!(blend(8.0, 0.0, partner_share(draw)), 6.0);
            assert_eq!(blend(-1.0, 1.0, partner_share(draw)), -0.5);
        }
    }
}
