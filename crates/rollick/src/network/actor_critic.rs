//! A policy and a value function on the same observations.

use rollick_env::{Space, Spaces};
use rollick_graph::{Blueprint, Executor, Group, Tensor};

use super::encoding::Encoder;
use super::layers::{Builder, Dense, Initializer, Mlp};
use super::{Actions, Critic, Distribution, NetworkConfig, Standardizer};
use crate::config::EnvConfig;
use crate::{Error, Result};

/// A small gain makes every action about equally likely at the start.
const ACTION_HEAD_GAIN: f64 = 0.01;

#[derive(Clone)]
pub struct ActorCritic {
    pub spaces: Spaces,
    /// What the network reads: the observations, with their frames stacked.
    pub input: Space,
    pub actions: Actions,
    /// What the optimiser trains.
    pub weights: Group,
    /// What observations are normalised by.
    pub statistics: Group,
    encoder: Encoder,
    actor: Mlp,
    critic: Option<Mlp>,
    action_head: Dense,
    value_head: Dense,
    initializers: Vec<Initializer>,
}

/// All that the network says about a batch. A program computes only the parts that it uses.
pub struct Prediction<'a> {
    /// The actor's last hidden layer.
    pub features: Tensor,
    pub policy: Distribution<'a>,
    /// `[batch]`
    pub value: Tensor,
}

impl ActorCritic {
    pub fn declare(
        blueprint: &mut Blueprint,
        spaces: &Spaces,
        env: &EnvConfig,
        config: &NetworkConfig,
    ) -> Result<Self> {
        spaces
            .observation
            .validate("obs")
            .and(spaces.action.validate("action"))
            .map_err(Error::Input)?;
        let input = spaces.observation.stacked(env.frame_stack);
        input.validate("obs").map_err(|problem| {
            Error::setting("env.frame_stack", format_args!("is too deep: {problem}"))
        })?;

        let (weights, statistics) = (blueprint.group("policy"), blueprint.group("normalizer"));
        let mut builder = Builder { blueprint, weights, initializers: Vec::new() };
        let encoder = Encoder::declare(&mut builder, statistics, &spaces.observation, &input, env)?;
        let actions = Actions::declare(&mut builder, &spaces.action, config)?;

        let actor = builder.mlp("actor", input.width(), &config.hidden, config.activation);
        let action_head =
            builder.dense("actor.head", actor.outputs, actions.head_width(), ACTION_HEAD_GAIN);
        let critic = (config.critic == Critic::Copy)
            .then(|| builder.mlp("critic", input.width(), &config.hidden, config.activation));
        let value_head = builder.dense("critic.head", actor.outputs, 1, 1.0);

        let (spaces, initializers) = (spaces.clone(), builder.initializers);
        Ok(Self {
            spaces,
            input,
            actions,
            weights,
            statistics,
            encoder,
            actor,
            critic,
            action_head,
            value_head,
            initializers,
        })
    }

    pub fn initialize(&self, executor: &mut dyn Executor, seed: u64) {
        self.initializers.iter().for_each(|initializer| initializer.apply(executor, seed));
    }

    pub fn feature_width(&self) -> usize {
        self.actor.outputs
    }

    pub fn standardizers(&self) -> impl Iterator<Item = Standardizer> {
        self.encoder.standardizers()
    }

    /// Takes the raw leaves of a batch of observations.
    pub fn forward(&self, observations: &[Tensor]) -> Prediction<'_> {
        let encoded = self.encoder.forward(observations);
        let features = self.actor.forward(encoded);
        let critic_features =
            self.critic.as_ref().map_or(features, |critic| critic.forward(encoded));

        Prediction {
            features,
            policy: self.actions.distribution(self.action_head.forward(features)),
            value: self.value_head.forward(critic_features).reshape(&[]),
        }
    }
}
