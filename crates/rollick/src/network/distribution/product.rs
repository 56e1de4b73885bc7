//! The product of an action space's factors.

use std::sync::Arc;

use rollick_env::{DType, Kind, Space};
use rollick_graph::{Executor, Tensor, Variable};
use rollick_state::Random;

use super::bernoulli::Bernoulli;
use super::categorical::Categorical;
use super::gaussian::Gaussian;
use super::{Factor, Widths};
use crate::Result;
use crate::network::builder::{Builder, Start};
use crate::network::config::NetworkConfig;
use crate::network::slices::slicer;
use crate::settings::check;

/// The family of distributions over one action space.
#[derive(Clone)]
pub struct Actions {
    factors: Vec<Arc<dyn Factor>>,
    log_stds: Vec<Variable>,
    inverse_temperature: f32,
}

/// A distribution over actions for each row of a batch.
pub struct Distribution<'a> {
    actions: &'a Actions,
    /// Each factor's parameters.
    parts: Vec<Tensor>,
}

impl Actions {
    /// With `noisy_features`, continuous noise is a random function of that many features.
    pub(in crate::network) fn declare(
        builder: &mut Builder<'_>,
        space: &Space,
        config: &NetworkConfig,
        noisy_features: Option<usize>,
    ) -> Result<Self> {
        let (mut factors, mut log_stds) = (Vec::<Arc<dyn Factor>>::new(), Vec::new());
        for (path, leaf) in space.leaves("action") {
            match &leaf.kind {
                Kind::Choice { counts, starts } => {
                    for (&count, &start) in counts.iter().zip(starts) {
                        factors.push(Arc::new(Categorical { count, start: start as f32 }));
                    }
                }
                Kind::Box { .. } if leaf.dtype != DType::Bool => {
                    let (name, start) = (
                        format!("{path}.log_std"),
                        Start::Constant(config.log_std_init.unwrap_or(0.0) as f32),
                    );
                    let dims: Vec<_> = [leaf.size()].into_iter().chain(noisy_features).collect();
                    let log_std = builder.weight(&name, &dims, start);
                    factors.push(Arc::new(Gaussian::new(leaf, log_std, config)));
                    log_stds.push(log_std);
                }
                Kind::Box { .. } | Kind::Binary => {
                    factors.push(Arc::new(Bernoulli { count: leaf.size() }))
                }
            }
        }

        if log_stds.is_empty() {
            let problem = format!("has no effect: {space} has no continuous action");
            check::that(noisy_features.is_none(), "algo.use_sde", &problem)?;
            check::that(
                config.log_std_init.is_none_or(|start| start == 0.0),
                "network.log_std_init",
                &problem,
            )?;
            check::that(config.scale_actions, "network.scale_actions", &problem)?;
        }
        config.output.check_kinds(log_stds.len() < factors.len(), !log_stds.is_empty())?;
        let inverse_temperature = config.output.inverse_temperature as f32;
        Ok(Self { factors, log_stds, inverse_temperature })
    }

    pub fn is_discrete(&self) -> bool {
        self.log_stds.is_empty()
    }

    pub fn head_width(&self) -> usize {
        self.total(|widths| widths.head)
    }

    pub fn parameter_width(&self) -> usize {
        self.total(|widths| widths.parameters)
    }

    pub fn noise_width(&self) -> usize {
        self.total(|widths| widths.noise)
    }

    pub fn action_width(&self) -> usize {
        self.total(|widths| widths.action)
    }

    /// Fills `noise` with the random numbers for whole rows of samples. State-dependent noise
    /// stays as it is unless `all` is set.
    pub fn draw_noise(&self, random: &mut Random, mut noise: &mut [f32], all: bool) {
        for factor in self.factors.iter().cycle() {
            let Some(part) = noise.split_off_mut(..factor.widths().noise) else { break };
            if all || !factor.holds_noise() {
                factor.draw_noise(random, part);
            }
        }
    }

    /// The mean deviation of the continuous raw actions, if there are any.
    pub fn mean_std(&self, executor: &dyn Executor) -> Option<f64> {
        let log_stds: Vec<_> =
            self.log_stds.iter().flat_map(|&log_std| executor.to_vec(log_std)).collect();
        let total: f64 = log_stds.iter().map(|&log_std| f64::from(log_std).exp()).sum();
        (!log_stds.is_empty()).then(|| total / log_stds.len() as f64)
    }

    /// The distribution that `head` describes, given the layer below it and which actions are legal.
    pub fn distribution(
        &self,
        head: Tensor,
        features: Tensor,
        legal: Option<Tensor>,
    ) -> Distribution<'_> {
        let mut next_flag = 0;
        let parts = self.split(head, |widths| widths.head).map(|(factor, mut head)| {
            if factor.widths().mask > 0 && self.inverse_temperature != 1.0 {
                head = self.inverse_temperature * head;
            }
            if let (Some(legal), flags @ 1..) = (legal, factor.widths().mask) {
                head = factor.masked(head, legal.slice(next_flag, flags));
                next_flag += flags;
            }
            factor.parameters(head, features)
        });
        Distribution { actions: self, parts: parts.collect() }
    }

    /// The distribution that gave these [`Distribution::parameters`].
    pub fn with_parameters(&self, parameters: Tensor) -> Distribution<'_> {
        let parts = self.split(parameters, |widths| widths.parameters).map(|(_, part)| part);
        Distribution { actions: self, parts: parts.collect() }
    }

    /// A raw action in the environment's units.
    pub fn to_env(&self, raw: Tensor) -> Tensor {
        join(self.split(raw, |widths| widths.action).map(|(factor, raw)| factor.to_env(raw)))
    }

    /// The inverse of [`Actions::to_env`].
    pub fn to_raw(&self, action: Tensor) -> Tensor {
        join(self.split(action, |widths| widths.action).map(|(factor, own)| factor.to_raw(own)))
    }

    fn total(&self, role: fn(Widths) -> usize) -> usize {
        self.factors.iter().map(|factor| role(factor.widths())).sum()
    }

    /// Each factor with its stretch of `whole`.
    fn split(
        &self,
        whole: Tensor,
        role: fn(Widths) -> usize,
    ) -> impl Iterator<Item = (&dyn Factor, Tensor)> {
        let mut next = slicer(whole);
        self.factors.iter().map(move |factor| (&**factor, next(role(factor.widths()))))
    }
}

impl Distribution<'_> {
    /// All that is needed to rebuild the distribution later, as `[batch, n]`.
    pub fn parameters(&self) -> Tensor {
        Tensor::concat(&self.parts)
    }

    /// A raw action, given noise from [`Actions::draw_noise`] and the actor's last hidden layer.
    pub fn sample(&self, noise: Tensor, features: Tensor) -> Tensor {
        let noise = self.actions.split(noise, |widths| widths.noise).zip(&self.parts);
        join(noise.map(|((factor, noise), &part)| factor.sample(part, noise, features)))
    }

    /// The most likely raw action.
    pub fn mode(&self) -> Tensor {
        join(self.factors().map(|(factor, part)| factor.mode(part)))
    }

    /// The probability of each value or bit, and the mean of each quantity, as `[batch, n]`.
    pub fn expectation(&self) -> Tensor {
        join(self.factors().map(|(factor, part)| factor.expectation(part)))
    }

    pub fn log_prob(&self, raw: Tensor) -> Tensor {
        let raw = self.actions.split(raw, |widths| widths.action);
        raw.zip(&self.parts).map(|((factor, raw), &part)| factor.log_prob(part, raw)).sum()
    }

    /// Like [`Distribution::log_prob`], for an action in the environment's units.
    pub fn env_log_prob(&self, action: Tensor) -> Tensor {
        let action = self.actions.split(action, |widths| widths.action);
        action.zip(&self.parts).map(|((factor, own), &part)| factor.env_log_prob(part, own)).sum()
    }

    pub fn entropy(&self) -> Tensor {
        self.factors().map(|(factor, part)| factor.entropy(part)).sum()
    }

    /// KL(self ‖ other)
    pub fn kl(&self, other: &Self) -> Tensor {
        let pairs = self.factors().zip(&other.parts);
        pairs.map(|((factor, ours), &theirs)| factor.kl(ours, theirs)).sum()
    }

    /// The diagonal `M` for which the Fisher matrix is `JᵀMJ`, where `J` is the Jacobian of
    /// [`Distribution::parameters`].
    pub fn information(&self) -> Tensor {
        join(self.factors().map(|(factor, part)| factor.information(part)))
    }

    fn factors(&self) -> impl Iterator<Item = (&dyn Factor, Tensor)> {
        self.actions.factors.iter().map(|factor| &**factor).zip(self.parts.iter().copied())
    }
}

fn join(parts: impl Iterator<Item = Tensor>) -> Tensor {
    Tensor::concat(&parts.collect::<Vec<_>>())
}
