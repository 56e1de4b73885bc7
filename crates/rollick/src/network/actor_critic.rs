//! A policy and a value function on the same observations.

use rollick_env::{Kind, Space, Spaces};
use rollick_graph::{Blueprint, Executor, Group, Tensor, Variable};

use super::builder::{Builder, Dense, Initializer};
use super::config::hidden_layers;
use super::critic::{ActorTrace, CriticNetwork, regressors};
use super::encoder::{Branches, EncoderPlan};
use super::encoding::Encoding;
use super::tower::Tower;
use super::{Actions, Critic, Distribution, Standardizer};
use crate::config::check;
use crate::policy::PolicySpec;
use crate::{Error, Result};

/// A small gain makes every action about equally likely at the start.
const ACTION_HEAD_GAIN: f64 = 0.01;

#[derive(Clone)]
pub struct ActorCritic {
    pub spaces: Spaces,
    /// What the network reads: the observations, with their frames stacked.
    pub input: Space,
    pub actions: Actions,
    /// The flags in an action mask, or 0 if masks are ignored.
    pub mask_width: usize,
    /// The actor's weights, with any that the critic shares.
    pub actor_weights: Group,
    pub critic_weights: Group,
    /// Whether a value costs little beside an action, because the two share their work.
    pub shares_work: bool,
    encodings: Vec<Encoding>,
    encoder: Branches,
    actor: Tower,
    action_head: Dense,
    critic: CriticNetwork,
    has_q_head: bool,
    initializers: Vec<Initializer>,
}

/// What the network reads of a batch.
pub struct Inputs {
    /// The raw leaves of the observations, each with its frames stacked, flat.
    pub leaves: Vec<Tensor>,
    /// Which actions are legal.
    pub legal: Option<Tensor>,
    /// What was remembered before each row, in the order of [`ActorCritic::state_widths`].
    pub states: Vec<Tensor>,
    /// Where a row does not follow on from the one before it in its sequence.
    pub restart: Tensor,
}

/// All that the network says about a batch. A program computes only the parts that it uses.
pub struct Prediction<'a> {
    /// The actor's last hidden layer.
    pub features: Tensor,
    pub policy: Distribution<'a>,
    /// `[batch]`
    pub value: Tensor,
    /// What is remembered after each row.
    pub states: Vec<Tensor>,
    /// With a Q head, `[batch, actions]`.
    action_values: Option<Tensor>,
}

impl ActorCritic {
    pub fn declare(blueprint: &mut Blueprint, spec: &PolicySpec) -> Result<Self> {
        let PolicySpec { spaces, env, network: config, .. } = spec;
        let input = checked_input(spaces, env.frame_stack)?;

        let [actor_weights, critic_weights, statistics] =
            ["policy", "policy", "normalizer"].map(|name| blueprint.group(name));
        let mut builder =
            Builder { blueprint, group: actor_weights, statistics, initializers: Vec::new() };
        let encodings = Encoding::declare_all(&mut builder, &spaces.observation, env, config)?;

        let plan = EncoderPlan {
            table: "network",
            keys: config.keys.as_deref(),
            encoder: config.encoder.as_ref(),
            by_key: &config.encoders,
        };
        let encoder = Branches::declare(&mut builder, "actor", &plan, &encodings)?;
        let layers = hidden_layers(config.widths(), config.activation, config.layers.as_ref());
        let memory = config.memory.as_ref();
        let actor =
            Tower::declare(&mut builder, "actor", "network", memory, &layers, encoder.output())?;

        let features = actor.layers.width();
        let actions = Actions::declare(
            &mut builder,
            &spaces.action,
            config,
            spec.use_sde.then_some(features),
        )?;
        let action_head =
            builder.dense("actor.head", features, actions.head_width(), ACTION_HEAD_GAIN);

        builder.group = critic_weights;
        let values = if config.q_head { single_choice(&spaces.action)? } else { 1 };
        let critic =
            CriticNetwork::declare(&mut builder, config, &encodings, (&encoder, &actor), values)?;

        Ok(Self {
            spaces: spaces.clone(),
            mask_width: if env.action_masks { actions.mask_width() } else { 0 },
            shares_work: config.q_head
                || config.critic.as_ref().is_some_and(Critic::shares_weights),
            has_q_head: config.q_head,
            initializers: builder.initializers,
            input,
            actions,
            actor_weights,
            critic_weights,
            encodings,
            encoder,
            actor,
            action_head,
            critic,
        })
    }

    pub fn initialize(&self, executor: &mut dyn Executor, seed: u64) {
        self.initializers.iter().for_each(|initializer| initializer.apply(executor, seed));
    }

    /// Every trained weight, by name.
    pub fn weights(&self, blueprint: &Blueprint) -> Vec<(String, Variable)> {
        blueprint
            .members(self.actor_weights)
            .chain(blueprint.members(self.critic_weights))
            .collect()
    }

    pub fn feature_width(&self) -> usize {
        self.actor.layers.width()
    }

    /// The numbers that the actor remembers, if any, and then those that the critic does.
    pub fn state_widths(&self) -> Vec<usize> {
        self.actor.state_width().into_iter().chain(self.critic.state_width()).collect()
    }

    /// Whether the first state is the actor's. Training then goes through sequences.
    pub fn is_recurrent(&self) -> bool {
        self.actor.state_width().is_some()
    }

    pub fn actor_reads(&self, leaf: usize) -> bool {
        self.encoder.reads(leaf)
    }

    pub fn standardizers(&self) -> impl Iterator<Item = Standardizer> {
        self.encodings.iter().filter_map(Encoding::standardizer)
    }

    /// A sentence for each image, on how it is read.
    pub fn describe_images(&self) -> impl Iterator<Item = String> {
        self.encodings.iter().filter(|leaf| leaf.image.is_some()).map(Encoding::to_string)
    }

    /// The coefficients of the critic, if it is the linear baseline.
    pub fn linear_baseline(&self) -> Option<Variable> {
        if let CriticNetwork::Linear(coefficients) = self.critic {
            Some(coefficients)
        } else {
            None
        }
    }

    /// What the linear baseline's coefficients multiply.
    pub fn regressors(&self, inputs: &Inputs) -> Tensor {
        regressors(&self.encode(inputs), *inputs.states.last().expect("the episode's age"))
    }

    pub fn forward(&self, inputs: &Inputs) -> Prediction<'_> {
        let (leaves, mut states, mut maps) =
            (self.encode(inputs), inputs.states.clone(), Vec::new());
        let encoded = self.encoder.forward(&leaves, &mut maps);
        let features = self.actor.forward(encoded, states.first_mut(), inputs.restart, &mut maps);
        let policy =
            self.actions.distribution(self.action_head.forward(features), features, inputs.legal);

        let trace = ActorTrace { leaves: &leaves, encoded, maps: &maps, features };
        let values = self.critic.forward(&trace, states.last_mut(), inputs.restart);
        let value = match self.has_q_head {
            true => (policy.parameters().exp() * values).sum(),
            false => values.reshape(&[]),
        };
        Prediction {
            features,
            policy,
            value,
            states,
            action_values: self.has_q_head.then_some(values),
        }
    }

    fn encode(&self, inputs: &Inputs) -> Vec<Tensor> {
        self.encodings.iter().zip(&inputs.leaves).map(|(leaf, &x)| leaf.forward(x)).collect()
    }
}

impl Prediction<'_> {
    /// A raw action, given noise from [`Actions::draw_noise`].
    pub fn sample(&self, noise: Tensor) -> Tensor {
        self.policy.sample(noise, self.features)
    }

    /// What the critic regresses on the return that followed a raw action: V, or that action's Q.
    pub fn estimate(&self, action: Tensor) -> Tensor {
        self.action_values.map_or(self.value, |values| values.gather(action.reshape(&[])))
    }
}

/// The observations with their frames stacked, if both spaces are within the limits.
fn checked_input(spaces: &Spaces, depth: usize) -> Result<Space> {
    spaces
        .observation
        .validate("obs")
        .and(spaces.action.validate("action"))
        .map_err(Error::Input)?;
    let input = spaces.observation.stacked(depth);
    input.validate("obs").map_err(|problem| {
        Error::setting("env.frame_stack", format_args!("is too deep: {problem}"))
    })?;
    Ok(input)
}

/// The number of actions in a space that is one discrete choice.
fn single_choice(space: &Space) -> Result<usize> {
    let is_choice =
        matches!(space.leaves("")[..], [(_, leaf)] if matches!(leaf.kind, Kind::Choice { .. }));
    check::that(
        is_choice && space.size() == 1,
        "network.q_head",
        format_args!("needs one discrete action, not {space}"),
    )?;
    Ok(space.width())
}
