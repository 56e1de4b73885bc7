//! The data that an update learns from.

use rollick_graph::{Blueprint, Column, Element, Executor, Outputs, Program, Tensor, Values};
use rollick_state::stream;

use super::CriticTarget;
use super::advantage::{Advantages, Trajectories, mean_and_variance};
use super::bonus_critic::BonusCritic;
use super::entropy::Entropy;
use super::minibatches::Minibatches;
use super::settings::LoopSettings;
use crate::Result;
use crate::bonus::{Bonuses, Pace};
use crate::config::Config;
use crate::experience::{Extra, Rollout, RolloutPlan, RolloutShape};
use crate::network::{ActorCritic, Builder, Prediction};

pub struct Samples {
    pub rollout: Rollout,
    pub bonuses: Bonuses,
    pub bonus_critics: Vec<BonusCritic>,
    pub advantages: Advantages,
    /// The critic's targets.
    pub returns: Vec<f32>,
    pub minibatches: Minibatches,
    /// Whether the algorithm's own loss is what trains the critic.
    pub trains_critic: bool,
    entropy: Entropy,
    return_column: Column,
    /// The parameters of the distribution that each action was drawn from.
    distributions: Option<Column>,
    /// With entropy as a reward, what each row earns.
    entropy_rewards: Option<Column>,
}

impl Samples {
    pub fn declare(
        builder: &mut Builder<'_>,
        network: &ActorCritic,
        settings: &LoopSettings,
        config: &Config,
    ) -> Result<Self> {
        let LoopSettings { n_steps: steps, entropy, .. } = *settings;
        let sequence_length = config.network.sequence_length().min(steps);
        let shape = RolloutShape { steps, copies: config.env.n_envs, sequence_length };

        let mut column =
            |dims: &[usize]| builder.blueprint.column(Element::F32, dims, shape.rows());
        let return_column = column(&[]);
        let distributions =
            settings.keeps_distributions.then(|| column(&[network.actions.parameter_width()]));
        let entropy_rewards = entropy.is_reward().then(|| column(&[]));

        let extras: [(_, Extra<'_>); 2] = [
            (distributions, &|now, _| now.policy.parameters()),
            (entropy_rewards, &|now, action| entropy.weighted(&now.policy, action)),
        ];
        let plan = RolloutPlan {
            shape,
            noise_period: usize::try_from(settings.sde_sample_freq).unwrap_or(steps),
            extras: extras
                .into_iter()
                .filter_map(|(column, extra)| Some((column?, extra)))
                .collect(),
        };

        let rollout = Rollout::declare(builder.blueprint, network, plan);

        let pace = Pace::Rollouts { rows: shape.rows(), takes_joint_loss: settings.has_optimizer };
        let bonuses = Bonuses::declare(builder, config, &network.senses, pace)?;
        let critic =
            |stream| BonusCritic::declare(builder, stream, &network.senses, &rollout, config.seed);
        let bonus_critics = bonuses.streams().map(critic).collect::<Result<_>>()?;

        let (centres, positive) = (settings.normalize_advantage, settings.positive_advantage);
        Ok(Self {
            rollout,
            bonuses,
            bonus_critics,
            advantages: Advantages::declare(builder.blueprint, shape.rows(), centres, positive),
            returns: Vec::new(),
            minibatches: Minibatches::new(shape, stream(config.seed, "minibatches")),
            trains_critic: settings.stand_alone_critic.is_none()
                && network.linear_baseline().is_none(),
            entropy,
            return_column,
            distributions,
            entropy_rewards,
        })
    }

    /// Traces a program for minibatches of `size` rows, given what the network now says of them.
    pub fn program(
        &self,
        blueprint: &mut Blueprint,
        network: &ActorCritic,
        size: usize,
        body: impl FnOnce(&mut Outputs<'_>, Prediction<'_>),
    ) -> Program {
        let shape = self.rollout.shape;
        blueprint.sequence_program(shape.sequences_in(size), shape.sequence_length, |outputs| {
            body(outputs, network.forward(&self.rollout.inputs()));
        })
    }

    /// log π now, of the actions that were taken.
    pub fn log_prob(&self, now: &Prediction<'_>) -> Tensor {
        now.policy.log_prob(self.rollout.actions.read())
    }

    /// An objective for each sample, with whatever it gains from the entropy.
    pub fn with_entropy(&self, objective: Tensor, now: &Prediction<'_>) -> Tensor {
        let bonus = self.entropy.bonus(&now.policy, self.rollout.actions.read());
        bonus.map_or(objective, |bonus| objective + bonus)
    }

    /// What the critic now makes of each sample.
    pub fn estimate(&self, now: &Prediction<'_>) -> Tensor {
        now.estimate(self.rollout.actions.read())
    }

    pub fn value_loss(&self, estimate: Tensor) -> Tensor {
        (estimate - self.return_column.read()).square().batch_mean()
    }

    /// The mean KL from the policy that collected the samples to the present one.
    pub fn kl(&self, network: &ActorCritic, now: &Prediction<'_>) -> Tensor {
        let old = self.distributions.expect("the settings keep distributions").read();
        network.actions.with_parameters(old).kl(&now.policy).batch_mean()
    }

    /// Turns a finished rollout into advantages and targets.
    pub fn digest(&mut self, executor: &mut dyn Executor, settings: &LoopSettings) -> Result<()> {
        let Rollout { rewards, outcomes, values, final_values, .. } = &mut self.rollout;
        let (advantages, returns) = (&mut self.advantages.raw, &mut self.returns);
        advantages.resize(rewards.len(), 0.0);
        returns.resize(rewards.len(), 0.0);

        if let Some(column) = self.entropy_rewards {
            executor.read_rows(column, 0, returns);
            rewards.iter_mut().zip(&*returns).for_each(|(reward, entropy)| *reward += entropy);
        }

        let trajectories = Trajectories { rewards, outcomes, values, final_values };
        trajectories.advantages(settings.gamma as f32, settings.gae_lambda as f32, advantages);
        match settings.critic_target {
            CriticTarget::Gae => returns.copy_from_slice(advantages),
            CriticTarget::Returns => trajectories.advantages(settings.gamma as f32, 1.0, returns),
        }
        returns.iter_mut().zip(&*values).for_each(|(target, value)| *target += value);
        for critic in &mut self.bonus_critics {
            critic.digest(executor, &self.bonuses, &self.rollout, advantages)?;
        }

        executor.write_rows(self.advantages.column, 0, Values::F32(advantages));
        executor.write_rows(self.return_column, 0, Values::F32(returns));
        self.minibatches.cut(&self.rollout.outcomes);
        self.advantages.rescale_over(executor, self.minibatches.all());
        Ok(())
    }

    /// The share of the targets' variance that the rollout's values accounted for.
    pub fn explained_variance(&self) -> f64 {
        let errors: Vec<_> = self
            .returns
            .iter()
            .zip(&self.rollout.values)
            .map(|(target, value)| target - value)
            .collect();
        let variance = |values| mean_and_variance(values, self.minibatches.all()).1;
        1.0 - variance(&errors) / variance(&self.returns)
    }
}
