//! α, the weight of the entropy in the soft actor-critics (Haarnoja et al. 2018, section 5).

use rollick_graph::{Blueprint, Group, Tensor, Variable};

use super::batch::{Loss, ReplayBatch};
use super::update::Step;
use crate::Result;
use crate::network::ActorAndCritics;
use crate::settings::{Tuned, check};

#[derive(Clone, Copy)]
pub struct Temperature {
    ent_coef: Tuned,
    target_entropy: f32,
    weights: Group,
    log_alpha_change: Variable,
}

impl Temperature {
    pub fn declare(
        blueprint: &mut Blueprint,
        network: &ActorAndCritics,
        ent_coef: Tuned,
        target_entropy: Tuned,
    ) -> Self {
        let weights = blueprint.group("sac");
        let log_alpha_change = blueprint.variable(weights, "log_alpha_change", &[]);
        let target_entropy = match target_entropy {
            Tuned::Fixed(entropy) => entropy as f32,
            Tuned::Auto(_) => -(network.action_size() as f32),
        };
        Self { ent_coef, target_entropy, weights, log_alpha_change }
    }

    pub fn alpha(self) -> Tensor {
        match self.ent_coef {
            Tuned::Fixed(alpha) => Tensor::from(alpha as f32),
            Tuned::Auto(start) => start.unwrap_or(1.0) as f32 * self.log_alpha_change.read().exp(),
        }
    }

    /// Equation 18, given log π of the actions that the actor's step draws.
    pub fn step<'a>(self, log_prob: impl Fn(&ReplayBatch<'_>) -> Tensor + 'a) -> Step<'a> {
        let step = Step::new("alpha", self.weights, move |batch| {
            let entropy = -log_prob(batch).batch_mean();
            let excess = entropy - self.target_entropy;
            Loss::unnamed(self.log_alpha_change.read() * excess)
                .with_statistic("ent_coef_loss", self.alpha().log() * excess)
                .with_statistic("entropy", entropy)
                .with_statistic("ent_coef", self.alpha())
        });
        step.only_if(matches!(self.ent_coef, Tuned::Auto(_)))
    }

    pub fn validate(ent_coef: Tuned, target_entropy: Tuned) -> Result<()> {
        match ent_coef {
            Tuned::Fixed(weight) => check::non_negative("algo.ent_coef", weight)?,
            Tuned::Auto(start) => {
                check::within("algo.ent_coef", start.unwrap_or(1.0), 1e-20..=1e20)?
            }
        }
        match target_entropy {
            Tuned::Auto(start) => {
                check::that(start.is_none(), "algo.target_entropy", "must be a number or \"auto\"")
            }
            Tuned::Fixed(entropy) => {
                check::finite("algo.target_entropy", entropy)?;
                check::that(
                    matches!(ent_coef, Tuned::Auto(_)),
                    "algo.target_entropy",
                    "has no effect when algo.ent_coef is a number",
                )
            }
        }
    }
}
