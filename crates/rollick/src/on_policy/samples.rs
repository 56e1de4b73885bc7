//! The data that an update learns from.

use rollick_graph::{Blueprint, Column, Element, Executor, Outputs, Program, Tensor, Values};
use rollick_state::stream;

use super::add_on::AddOn;
use super::advantage::{Advantages, CriticTarget, Trajectories, mean_and_variance};
use super::entropy::Entropy;
use super::minibatches::Minibatches;
use super::outlook::{Outlook, log_mean_exp};
use super::rollout::{ExtraColumn, Rollout, RolloutPlan, RolloutShape};
use super::settings::LoopSettings;
use crate::Result;
use crate::bonus::{Bonuses, LoopKind};
use crate::config::Config;
use crate::learning::valid;
use crate::network::{ActorCritic, Builder, Network};
use crate::regularizer::{self, Regularizers};

pub struct Samples {
    pub rollout: Rollout,
    pub bonuses: Bonuses,
    pub regularizers: Regularizers,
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

        let extras: [(_, ExtraColumn<'_>); 2] = [
            (distributions, &|now, _| now.policy.parameters()),
            (entropy_rewards, &|now, action| entropy.weighted(&now.policy, action)),
        ];
        let largest_batch = shape.sequences_in(settings.largest_batch) * sequence_length;
        let setup = regularizer::Setup {
            blueprint: builder.blueprint,
            preprocessor: &network.preprocessor,
            rows: largest_batch.max(shape.copies),
            recalls_action: false,
        };
        let mut regularizers =
            Regularizers::declare(&config.regularizer, setup, network.state_widths(), config.seed)?;
        if let Some(embedding) = &config.task_embedding {
            regularizers.push("task_embedding", Box::new(embedding.clone()), config.seed);
        }
        let plan = RolloutPlan {
            shape,
            regularizers: &regularizers,
            seed: config.seed,
            noise_period: usize::try_from(settings.sde_sample_freq).unwrap_or(steps),
            extras: extras
                .into_iter()
                .filter_map(|(column, extra)| Some((column?, extra)))
                .collect(),
        };

        let rollout = Rollout::declare(builder.blueprint, network, plan);

        let pace =
            LoopKind::Rollouts { rows: shape.rows(), takes_joint_loss: settings.has_optimizer };
        let bonuses = Bonuses::declare(
            builder,
            &config.bonus,
            config.context(),
            &network.preprocessor,
            pace,
        )?;

        let (centres, positive) = (settings.normalize_advantage, settings.positive_advantage);
        let advantages = Advantages::declare(builder.blueprint, shape.rows(), centres, positive);
        let targets = [advantages.column, return_column, rollout.value_column, rollout.log_probs];
        regularizers.attach(builder.blueprint, &|| rollout.inputs(), &targets);

        Ok(Self {
            rollout,
            bonuses,
            regularizers,
            advantages,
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
        body: impl FnOnce(&mut Outputs<'_>, Outlook<'_>),
    ) -> Program {
        let shape = self.rollout.shape;
        blueprint.sequence_program(shape.sequences_in(size), shape.sequence_length, |outputs| {
            body(outputs, Outlook::of(network, &self.rollout.inputs(), &self.regularizers));
        })
    }

    /// log π now, of the actions that were taken.
    pub fn log_prob(&self, now: &Outlook<'_>) -> Tensor {
        now.trained.policy.log_prob(self.rollout.actions.read())
    }

    pub fn old_log_prob(&self) -> Tensor {
        self.regularizers.target(self.rollout.log_probs)
    }

    pub fn old_value(&self) -> Tensor {
        self.regularizers.target(self.rollout.value_column)
    }

    pub fn advantage(&self) -> Tensor {
        self.advantages.rescaled(self.regularizers.target(self.advantages.column))
    }

    /// The mean of an objective of log π, with whatever the entropy adds.
    pub fn gain(&self, now: &Outlook<'_>, objective: impl Fn(Tensor) -> Tensor) -> Tensor {
        let action = self.rollout.actions.read();
        let plain = objective(self.log_prob(now));
        let plain =
            self.entropy.bonus(&now.trained.policy, action).map_or(plain, |bonus| plain + bonus);
        let Some((share, noisy)) = &now.noisy else { return plain.batch_mean() };

        let log_probs = noisy.iter().map(|each| each.policy.log_prob(action));
        let bonuses = noisy.iter().filter_map(|each| self.entropy.bonus(&each.policy, action));
        let shaken = bonuses.fold(objective(log_mean_exp(log_probs)), |sum, bonus| {
            sum + bonus / noisy.len() as f32
        });
        ((1.0 - *share) * plain + *share * shaken).batch_mean()
    }

    /// What the critic now makes of each sample.
    pub fn estimate(&self, now: &Outlook<'_>) -> Tensor {
        now.trained.estimate(self.rollout.actions.read())
    }

    pub fn value_loss(&self, estimate: Tensor) -> Tensor {
        (estimate - self.regularizers.target(self.return_column)).square().batch_mean()
    }

    /// Readies every `nth` sequence of the rollout as one batch.
    pub fn take_every(&mut self, executor: &mut dyn Executor, nth: usize) -> &[u32] {
        let rows = self.minibatches.every(nth);
        self.regularizers.before_learning(executor, rows);
        self.advantages
            .rescale_over(executor, self.regularizers.targets(&self.advantages.raw, rows));
        rows
    }

    /// The mean KL from the policy that collected the samples to the present one.
    pub fn kl(&self, network: &ActorCritic, now: &Outlook<'_>) -> Tensor {
        let old = self.distributions.expect("the settings keep distributions").read();
        network.actions.with_parameters(old).kl(&now.acted.policy).batch_mean()
    }

    /// Turns a finished rollout into advantages and targets.
    pub fn digest(
        &mut self,
        executor: &mut dyn Executor,
        settings: &LoopSettings,
        add_ons: &mut [Box<dyn AddOn>],
    ) -> Result<()> {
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
        for add_on in add_ons {
            add_on.add_advantages(executor, &self.bonuses, &self.rollout, advantages)?;
        }

        executor.write_rows(self.advantages.column, 0, Values::F32(advantages));
        executor.write_rows(self.return_column, 0, Values::F32(returns));
        self.minibatches.cut(&self.rollout.outcomes);
        let raw = valid(self.minibatches.all()).map(|row| self.advantages.raw[row]);
        self.advantages.rescale_over(executor, raw);
        Ok(())
    }

    /// The share of the targets' variance that the rollout's values accounted for.
    pub fn explained_variance(&self) -> f64 {
        let rows = valid(self.minibatches.all());
        let errors = rows.clone().map(|row| self.returns[row] - self.rollout.values[row]);
        1.0 - mean_and_variance(errors).1 / mean_and_variance(rows.map(|row| self.returns[row])).1
    }
}
