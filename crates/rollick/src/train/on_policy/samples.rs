//! The data that an update learns from.

use rollick_graph::{Column, Element, Executor, Tensor, Values, Variable};
use rollick_state::stream;

use super::add_on::AddOn;
use super::advantage::{Advantages, Trajectories, mean_and_variance};
use super::fields;
use super::minibatches::Minibatches;
use super::rollout::{ExtraColumn, Rollout, RolloutPlan, RolloutShape};
use crate::Result;
use crate::algorithm::on_policy::{CriticTarget, Entropy, OnPolicySettings, Optimization};
use crate::bonus::{Bonuses, LoopKind};
use crate::learning::valid;
use crate::network::{ActorCritic, Builder, Network};
use crate::regularizer::{self, Regularizer, Regularizers};
use crate::settings::{Schedule, check};
use crate::train::Plan;
use crate::train::terms::Terms;

pub struct Samples {
    pub rollout: Rollout,
    pub bonuses: Bonuses,
    pub regularizers: Regularizers,
    pub terms: Terms,
    pub advantages: Advantages,
    /// The critic's targets.
    pub returns: Vec<f32>,
    pub minibatches: Minibatches,
    pub entropy: Entropy,
    pub ent_coef: Coefficient,
    /// The parameters of the distribution that each action was drawn from.
    pub distributions: Option<Column>,
    return_column: Column,
    target_columns: [Column; 4],
    /// With entropy as a reward, what each row earns.
    entropy_rewards: Option<Column>,
}

/// The weight of a term. One that is always 0 costs no computation.
#[derive(Clone, Copy)]
pub enum Coefficient {
    Constant(f32),
    Scheduled(Variable),
}

impl Coefficient {
    pub fn read(self) -> Option<Tensor> {
        match self {
            Self::Constant(weight) => (weight != 0.0).then(|| weight.into()),
            Self::Scheduled(variable) => Some(variable.read()),
        }
    }
}

impl Samples {
    pub fn declare(
        builder: &mut Builder<'_>,
        network: &ActorCritic,
        (settings, optimization): (&OnPolicySettings, &Optimization),
        plan: Plan<'_>,
        more_regularizers: Vec<(&str, Box<dyn Regularizer>)>,
    ) -> Result<Self> {
        let Plan { context, bonus, regularizer, .. } = plan;
        let (steps, entropy, seed) = (settings.n_steps, settings.entropy(), context.seed);
        let sequence_length = context.network.sequence_length().min(steps);
        let shape = RolloutShape { steps, copies: context.env.copies(), sequence_length };

        let ent_coef = match settings.ent_coef {
            Schedule::Constant(weight) => Coefficient::Constant(weight as f32),
            _ => Coefficient::Scheduled(builder.blueprint.scratch(&[])),
        };
        let mut column =
            |dims: &[usize]| builder.blueprint.column(Element::F32, dims, shape.rows());
        let return_column = column(&[]);
        let measures_kl = settings.log_kl || optimization.has_trust_region();
        let distributions = measures_kl.then(|| column(&[network.actions.parameter_width()]));
        let entropy_rewards = entropy.is_reward().then(|| column(&[]));

        let extras: [(_, ExtraColumn<'_>); 2] = [
            (distributions, &|now, _| now.policy.parameters()),
            (entropy_rewards, &|now, action| {
                ent_coef.read().unwrap_or(0.0.into()) * entropy.of(&now.policy, action)
            }),
        ];
        let batch_size = optimization.minibatches().map_or(usize::MAX, |epochs| epochs.batch_size);
        let batch_size =
            optimization.critic.iter().fold(batch_size, |most, critic| most.max(critic.batch_size));
        let largest_batch = shape.sequences_in(batch_size) * sequence_length;
        let setup = regularizer::Setup {
            blueprint: builder.blueprint,
            preprocessor: &network.preprocessor,
            rows: largest_batch.max(shape.copies),
            recalls_action: false,
        };
        let mut regularizers =
            Regularizers::declare(regularizer, setup, network.state_widths(), seed)?;
        for (name, regularizer) in more_regularizers {
            regularizers.push(name, regularizer, seed);
        }
        let terms =
            Terms::declare(builder, plan, &fields::offered(network, optimization), largest_batch)?;
        check_terms(&terms, network, settings, optimization)?;
        let plan = RolloutPlan {
            shape,
            keeps_successors: terms.read_any(&fields::OF_SUCCESSORS),
            regularizers: &regularizers,
            seed,
            noise_period: usize::try_from(settings.sde_sample_freq).unwrap_or(steps),
            extras: extras
                .into_iter()
                .filter_map(|(column, extra)| Some((column?, extra)))
                .collect(),
        };

        let rollout = Rollout::declare(builder.blueprint, network, plan);

        let takes_joint_loss = !optimization.has_trust_region();
        let kind = LoopKind::Rollouts { rows: shape.rows(), takes_joint_loss };
        let bonuses = Bonuses::declare(builder, bonus, context, &network.preprocessor, kind)?;

        let advantages = Advantages::declare(builder.blueprint, shape.rows(), settings);
        let target_columns =
            [advantages.column, return_column, rollout.value_column, rollout.log_probs];
        let targets = || target_columns.map(Column::read);
        regularizers.attach(builder.blueprint, &|| rollout.inputs(), &targets);

        Ok(Self {
            rollout,
            bonuses,
            regularizers,
            terms,
            advantages,
            returns: Vec::new(),
            minibatches: Minibatches::new(shape, stream(seed, "minibatches")),
            entropy,
            ent_coef,
            return_column,
            target_columns,
            distributions,
            entropy_rewards,
        })
    }

    /// What the losses aim for, as regularisers leave it: the raw advantage, the return, and the
    /// value and log π when the action was taken.
    pub fn targets(&self) -> [Tensor; 4] {
        self.regularizers.targets(self.target_columns.map(Column::read))
    }

    /// Readies every `nth` sequence of the rollout as one batch.
    pub fn take_every(&mut self, executor: &mut dyn Executor, nth: usize) -> &[u32] {
        let rows = self.minibatches.every(nth);
        self.regularizers.before_learning(executor, rows);
        self.terms.draw_noise(executor, rows.len());
        self.advantages
            .rescale_over(executor, self.regularizers.host_targets(&self.advantages.raw, rows));
        rows
    }

    /// Turns a finished rollout into advantages and targets.
    pub fn estimate_advantages(
        &mut self,
        executor: &mut dyn Executor,
        settings: &OnPolicySettings,
        add_ons: &mut [Box<dyn AddOn>],
    ) -> Result<()> {
        let Rollout { rewards, outcomes, values, final_values, successors, .. } = &mut self.rollout;
        let (advantages, returns) = (&mut self.advantages.raw, &mut self.returns);
        advantages.resize(rewards.len(), 0.0);
        returns.resize(rewards.len(), 0.0);

        successors.iter().for_each(|own| executor.write_rows(own.rewards, 0, Values::F32(rewards)));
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

/// Refuses a loss in PyTorch that no optimiser would follow.
fn check_terms(
    terms: &Terms,
    network: &ActorCritic,
    settings: &OnPolicySettings,
    optimization: &Optimization,
) -> Result<()> {
    terms.iter().try_for_each(|term| {
        let (is_idle, problem) = match &term.name[..] {
            "value" => (network.linear_baseline().is_some(), "has no effect on the linear critic"),
            "entropy" if settings.ent_coef == Schedule::Constant(0.0) => {
                (true, "has no effect while algo.ent_coef is 0")
            }
            _ => (
                term.weights.is_some() && optimization.has_trust_region(),
                "has weights of its own, which a natural gradient cannot train; use ppo",
            ),
        };
        check::that(!is_idle, &format!("losses.{}", term.name), problem)
    })
}
