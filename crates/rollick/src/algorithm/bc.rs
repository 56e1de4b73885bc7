//! Behaviour cloning (Pomerleau 1989): make the demonstrated actions likely.

use rollick_env::Space;
use rollick_graph::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::network::{ActorCritic, Critic, Prediction, single_choice};
use crate::settings::{EnvConfig, Schedule, check};
use crate::{Context, Result};

/// The settings of behaviour cloning. Its `steps` count the samples that it trains on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Bc {
    /// The path of an NPZ or CSV file of demonstrations. From Python, also arrays or a Minari dataset.
    pub dataset: String,
    /// Adam's step size.
    pub learning_rate: Schedule,
    /// Samples in each gradient step; with memory, rounded to whole sequences.
    pub batch_size: usize,
    /// The share of the episodes, rounded down, that is held out and only measured.
    pub validation: f64,
    /// For one discrete action, what the loss of each of its values is multiplied by.
    pub class_weights: Option<Vec<f64>>,
    /// For discrete actions, the weight of half the sum of a sample's squared logits.
    pub logit_penalty: f64,
}

impl Default for Bc {
    fn default() -> Self {
        Self {
            dataset: String::new(),
            learning_rate: Schedule::Constant(1e-3),
            batch_size: 64,
            validation: 0.1,
            class_weights: None,
            logit_penalty: 0.0,
        }
    }
}

impl Bc {
    /// Why the settings of playing have no effect.
    pub(crate) const PLAYS_NOTHING: &str = "on bc, which trains an actor without playing";

    /// For each sample, given its action in the environment's units.
    pub(crate) fn loss(&self, now: &Prediction<'_>, action: Tensor, space: &Space) -> Tensor {
        let mut loss = -now.policy.env_log_prob(action);
        if let Some(weights) = &self.class_weights {
            let weights =
                Tensor::constant(&Vec::from_iter(weights.iter().map(|&weight| weight as f32)));
            let first = space.leaves("")[0].1.bounds(0).0 as f32;
            loss = weights.gather(action.reshape(&[]) - first) * loss;
        }
        loss + 0.5 * self.logit_penalty as f32 * now.outputs.square().sum()
    }

    pub(crate) fn validate(&self, context: Context<'_>) -> Result<()> {
        let problem =
            "is missing; give the path of an .npz or .csv file, such as one from `rollick record`";
        check::that(!self.dataset.is_empty(), "algo.dataset", problem)?;
        self.learning_rate.validate("algo.learning_rate")?;
        check::within("algo.batch_size", self.batch_size, 1..=1 << 24)?;
        check::within("algo.validation", self.validation, 0.0..=0.99)?;
        check::non_negative("algo.logit_penalty", self.logit_penalty)?;
        self.class_weights
            .iter()
            .flatten()
            .try_for_each(|&weight| check::non_negative("algo.class_weights", weight))?;

        let Context { env, network, .. } = context;
        let idle = [
            ("env.n_envs", env.n_envs > env.tasks.len().max(EnvConfig::default().n_envs)),
            ("env.normalize_reward", env.normalize_reward),
            ("env.terminal_on_life_loss", env.terminal_on_life_loss),
            ("env.sign_rewards", env.sign_rewards && !env.atari),
            ("env.reward_delay", env.reward_delay.is_some()),
            (
                "network.critic",
                !matches!(network.critic, None | Some(Critic::Copy | Critic::Shared)),
            ),
            ("network.q_head", network.q_head),
            ("network.heads", network.heads > 1),
        ];
        check::unused(&idle, Self::PLAYS_NOTHING)
    }

    /// Refuses the settings that do not suit the actions.
    pub(crate) fn check_actions(&self, network: &ActorCritic) -> Result<()> {
        let space = &network.preprocessor.spaces.action;
        if let Some(weights) = &self.class_weights {
            let count = single_choice(space, "algo.class_weights")?;
            let problem =
                format!("must have a number for each of {count} actions, not {}", weights.len());
            check::that(weights.len() == count, "algo.class_weights", problem)?;
        }
        let problem = format!("needs discrete actions, not {space}");
        check::that(
            network.actions.is_discrete() || self.logit_penalty == 0.0,
            "algo.logit_penalty",
            problem,
        )
    }
}
