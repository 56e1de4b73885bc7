//! The parallelised Q network (Gallici et al. 2024): Q(λ) on fresh rollouts, with layer
//! normalisation in place of replay and a target network.

use rollick_graph::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::epsilon_greedy::EpsilonGreedy;
use super::on_policy::{
    AdvantageScope, Epochs, Losses, OnPolicyAlgorithm, OnPolicySettings, Optimization,
    RolloutBatch, adam,
};
use crate::network::{Activation, Model, NetworkDefaults};
use crate::settings::{Schedule, check};
use crate::{Context, Result};

/// PQN's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Pqn {
    /// Adam's step size.
    pub learning_rate: Schedule,
    /// Steps that each copy of the environment takes between updates.
    pub n_steps: usize,
    /// Samples in each gradient step; with memory, rounded to whole sequences.
    pub batch_size: usize,
    /// Passes over each rollout.
    pub n_epochs: usize,
    /// The discount.
    pub gamma: f64,
    /// How far targets trust sampled returns (1) over the next state's best Q (0).
    pub q_lambda: f64,
    /// The limit on the norm of the gradient; `inf` for none.
    pub max_grad_norm: f64,
    /// The share of the run over which the chance of a random action falls.
    pub exploration_fraction: f64,
    /// That chance at the start.
    pub exploration_initial_eps: f64,
    /// That chance at the end.
    pub exploration_final_eps: f64,
}

impl Default for Pqn {
    fn default() -> Self {
        Self {
            learning_rate: Schedule::Constant(5e-4),
            n_steps: 128,
            batch_size: 32,
            n_epochs: 4,
            gamma: 0.99,
            q_lambda: 0.65,
            max_grad_norm: 10.0,
            exploration_fraction: 0.1,
            exploration_initial_eps: 1.0,
            exploration_final_eps: 0.05,
        }
    }
}

impl OnPolicyAlgorithm for Pqn {
    fn network(&self) -> NetworkDefaults {
        let defaults = NetworkDefaults::of(Model::EpsilonGreedy);
        NetworkDefaults { activation: Activation::Relu, layer_norm: true, ..defaults }
    }

    /// Algorithm 2. A state's value is its largest Q, so its λ-return is Q(λ)'s target.
    fn losses(&self, batch: &RolloutBatch<'_>) -> Losses {
        let nothing = Tensor::from(0.0).broadcast_to(batch.value.shape());
        Losses::new(nothing, nothing, (0.5, (batch.value - batch.returns).square()))
            .with_statistic("q", batch.value)
    }

    fn optimization(&self) -> Optimization {
        let (n_epochs, batch_size, advantage_scope) =
            (self.n_epochs, self.batch_size, AdvantageScope::Minibatch);
        let epochs = Epochs { n_epochs, batch_size, advantage_scope, target_kl: None };
        Optimization::epochs(adam(self.max_grad_norm), &self.learning_rate, epochs)
            .epsilon_greedy(self.epsilon())
    }

    fn settings(&self) -> OnPolicySettings {
        OnPolicySettings {
            n_steps: self.n_steps,
            gamma: self.gamma,
            gae_lambda: self.q_lambda,
            normalize_advantage: false,
            ..OnPolicySettings::default()
        }
    }

    fn validate(&self, _: Context<'_>) -> Result<()> {
        check::within("algo.q_lambda", self.q_lambda, 0.0..=1.0)?;
        self.epsilon().validate()
    }
}

impl Pqn {
    fn epsilon(&self) -> EpsilonGreedy {
        let (initial, last) = (self.exploration_initial_eps, self.exploration_final_eps);
        EpsilonGreedy { initial, last, fraction: self.exploration_fraction }
    }
}
