//! How an on-policy algorithm's losses are minimised.

use rollick_graph::{Adam, Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::settings::{OnPolicySettings, TOO_FEW_TO_NORMALIZE};
use crate::algorithm::epsilon_greedy::EpsilonGreedy;
use crate::network::Critic;
use crate::settings::{Schedule, check};
use crate::{Context, Result};

/// What is done with the losses on each rollout.
pub struct Optimization {
    pub(crate) policy: PolicyUpdate,
    /// Without this, the policy's optimiser trains a critic that is a network.
    pub(crate) critic: Option<SeparateCritic>,
    pub(crate) schedules: Vec<(&'static str, Schedule)>,
    pub(crate) epsilon: Option<EpsilonGreedy>,
}

pub enum PolicyUpdate {
    /// Without epochs, there is one step on the whole rollout.
    Gradient {
        rule: Rule,
        learning_rate: Schedule,
        epochs: Option<Epochs>,
    },
    NaturalGradient(TrustRegion),
}

/// Several passes over a rollout, in shuffled minibatches.
#[derive(Clone, Copy, Debug)]
pub struct Epochs {
    /// The passes.
    pub n_epochs: usize,
    /// Samples in each gradient step.
    pub batch_size: usize,
    /// The samples over which advantages are normalised or made positive.
    pub advantage_scope: AdvantageScope,
    /// The update ends once a minibatch's approximate KL passes 1.5 times this.
    pub target_kl: Option<f64>,
}

/// The samples over which advantages are normalised or made positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AdvantageScope {
    /// Each minibatch on its own.
    Minibatch,
    /// The whole rollout.
    Rollout,
}

/// A step along the natural gradient, shortened until it gains within a limit on KL.
#[derive(Clone, Copy, Debug)]
pub struct TrustRegion {
    /// The limit on the mean KL(old ‖ new).
    pub target_kl: f64,
    /// Iterations of conjugate gradients.
    pub cg_max_steps: usize,
    /// What is added to the diagonal of the Fisher matrix.
    pub cg_damping: f64,
    /// What a step that fails is multiplied by.
    pub line_search_shrinking_factor: f64,
    /// The steps tried before an update is rejected.
    pub line_search_max_iter: usize,
    /// Only every n-th sample is used; with memory, every n-th sequence.
    pub sub_sampling_factor: usize,
}

/// A critic with an Adam and passes of its own, which follow the policy's update.
#[derive(Clone, Debug)]
pub struct SeparateCritic {
    /// The dotted key of the step size's setting, and its value.
    pub learning_rate: (&'static str, Schedule),
    /// Passes over each rollout.
    pub n_epochs: usize,
    /// Samples in each gradient step.
    pub batch_size: usize,
}

/// Adam as Stable-Baselines3 sets it for policies.
pub fn adam(max_grad_norm: f64) -> Rule {
    Adam { epsilon: 1e-5, max_norm: max_grad_norm, ..Adam::default() }.into()
}

impl Optimization {
    /// One gradient step on the whole rollout.
    pub fn one_step(rule: Rule, learning_rate: &Schedule) -> Self {
        let learning_rate = learning_rate.clone();
        Self::of(PolicyUpdate::Gradient { rule, learning_rate, epochs: None })
    }

    /// A gradient step on each minibatch.
    pub fn epochs(rule: Rule, learning_rate: &Schedule, epochs: Epochs) -> Self {
        let learning_rate = learning_rate.clone();
        Self::of(PolicyUpdate::Gradient { rule, learning_rate, epochs: Some(epochs) })
    }

    /// One step within a trust region. It moves the policy alone, so the critic is separate.
    pub fn natural_gradient(region: TrustRegion, critic: SeparateCritic) -> Self {
        Self::of(PolicyUpdate::NaturalGradient(region)).separate_critic(critic)
    }

    /// Takes the critic out of the policy's loss.
    pub fn separate_critic(self, critic: impl Into<Option<SeparateCritic>>) -> Self {
        Self { critic: critic.into(), ..self }
    }

    /// Lets the losses read the setting `algo.NAME`, which changes over the run.
    pub fn schedule<'a>(
        mut self,
        name: &'static str,
        schedule: impl Into<Option<&'a Schedule>>,
    ) -> Self {
        self.schedules.extend(schedule.into().map(|schedule| (name, schedule.clone())));
        self
    }

    /// How [`Model::EpsilonGreedy`](crate::network::Model::EpsilonGreedy) explores.
    pub fn epsilon_greedy(self, epsilon: EpsilonGreedy) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// The passes over a rollout, if the policy takes a step on each minibatch.
    pub(crate) fn minibatches(&self) -> Option<Epochs> {
        match self.policy {
            PolicyUpdate::Gradient { epochs, .. } => epochs,
            PolicyUpdate::NaturalGradient(_) => None,
        }
    }

    pub(crate) fn has_trust_region(&self) -> bool {
        matches!(self.policy, PolicyUpdate::NaturalGradient(_))
    }

    pub(crate) fn validate(&self, settings: &OnPolicySettings, context: Context<'_>) -> Result<()> {
        self.critic.iter().try_for_each(|critic| critic.validate(context))?;
        for (name, schedule) in &self.schedules {
            schedule.validate(&format!("algo.{name}"))?;
        }

        match &self.policy {
            PolicyUpdate::Gradient { rule, learning_rate, epochs } => {
                learning_rate.validate("algo.learning_rate")?;
                check::positive("algo.max_grad_norm", rule.max_norm())?;
                epochs.iter().try_for_each(|epochs| epochs.validate(settings))
            }
            PolicyUpdate::NaturalGradient(region) => {
                region.validate(settings.n_steps * context.env.copies())
            }
        }
    }

    fn of(policy: PolicyUpdate) -> Self {
        Self { policy, critic: None, schedules: Vec::new(), epsilon: None }
    }
}

impl Epochs {
    fn validate(&self, settings: &OnPolicySettings) -> Result<()> {
        check::count("algo.batch_size", self.batch_size as u64)?;
        check::within("algo.n_epochs", self.n_epochs, 1..=10_000)?;
        self.target_kl.map_or(Ok(()), |target| check::positive("algo.target_kl", target))?;

        let by_minibatch = self.advantage_scope == AdvantageScope::Minibatch;
        check::that(
            !(settings.normalize_advantage && by_minibatch) || self.batch_size > 1,
            "algo.batch_size",
            TOO_FEW_TO_NORMALIZE,
        )?;
        check::that(
            settings.normalize_advantage || settings.positive_advantage || by_minibatch,
            "algo.advantage_scope",
            "has no effect unless algo.normalize_advantage or algo.positive_advantage is true",
        )
    }
}

impl TrustRegion {
    fn validate(&self, rows: usize) -> Result<()> {
        check::positive("algo.target_kl", self.target_kl)?;
        check::finite("algo.target_kl", self.target_kl)?;
        check::within("algo.cg_max_steps", self.cg_max_steps, 1..=10_000)?;
        check::non_negative("algo.cg_damping", self.cg_damping)?;
        check::that(
            0.0 < self.line_search_shrinking_factor && self.line_search_shrinking_factor < 1.0,
            "algo.line_search_shrinking_factor",
            "must lie between 0 and 1",
        )?;
        check::within("algo.line_search_max_iter", self.line_search_max_iter, 1..=1_000)?;
        check::within("algo.sub_sampling_factor", self.sub_sampling_factor, 1..=(rows / 2).max(1))
    }
}

impl SeparateCritic {
    fn validate(&self, context: Context<'_>) -> Result<()> {
        self.learning_rate.1.validate(self.learning_rate.0)?;
        check::within("algo.n_critic_updates", self.n_epochs, 1..=10_000)?;
        check::count("algo.batch_size", self.batch_size as u64)?;
        check::that(
            !matches!(context.network.critic, Some(Critic::Shared | Critic::Gap)),
            "network.critic",
            format_args!(
                "cannot share weights with the actor here: {} fits it on its own \
                 (algo.n_critic_updates), so it needs layers of its own; use \"copy\", or a \
                 table with share_encoder",
                context.algo
            ),
        )
    }
}
