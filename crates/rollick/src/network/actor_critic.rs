//! A policy and a value function on the same observations.

use rollick_env::{Kind, Space};
use rollick_graph::{Executor, Group, Tensor, Variable};
use rollick_state::Random;

use super::builder::{Builder, Dense};
use super::critic::{ActorTrace, CriticNetwork, regressors};
use super::encoder::Branches;
use super::tower::Tower;
use super::{ACTION_HEAD_GAIN, Actions, Critic, Distribution, Inputs, Network, Question, Senses};
use crate::Result;
use crate::config::check;
use crate::policy::PolicySpec;

#[derive(Clone)]
pub struct ActorCritic {
    pub senses: Senses,
    pub actions: Actions,
    /// The actor's weights, with any that the critic shares.
    pub actor_weights: Group,
    pub critic_weights: Group,
    /// Whether a value costs little beside an action, because the two share their work.
    pub shares_work: bool,
    encoder: Branches,
    actor: Tower,
    action_head: Dense,
    critic: CriticNetwork,
    has_q_head: bool,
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
    pub fn declare(builder: &mut Builder<'_>, spec: &PolicySpec) -> Result<Self> {
        let PolicySpec { spaces, network: config, .. } = spec;
        let senses = Senses::declare(builder, spec)?;
        let problem = "applies to off-policy algorithms; a Gaussian policy needs no bounds";
        check::that(config.action_bounds.is_none(), "network.action_bounds", problem)?;

        let (actor_weights, plan) = (builder.start_group(), config.actor());
        let encoder = Branches::declare(builder, "actor", &plan.encoder, &senses.encodings)?;
        let actor = Tower::declare(builder, "actor", &plan, encoder.output())?;
        let features = actor.layers.width();
        let noisy_features = spec.model.uses_sde().then_some(features);
        let actions = Actions::declare(builder, &spaces.action, config, noisy_features)?;
        let action_head =
            builder.dense("actor.head", features, actions.head_width(), ACTION_HEAD_GAIN);

        let critic_weights = builder.start_group();
        let values = if config.q_head { single_choice(&spaces.action)? } else { 1 };
        let critic =
            CriticNetwork::declare(builder, config, &senses.encodings, (&encoder, &actor), values)?;

        Ok(Self {
            shares_work: config.q_head
                || config.critic.as_ref().is_some_and(Critic::shares_weights),
            has_q_head: config.q_head,
            senses,
            actions,
            actor_weights,
            critic_weights,
            encoder,
            actor,
            action_head,
            critic,
        })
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
        regressors(&self.senses.encode(inputs), *inputs.states.last().expect("the episode's age"))
    }

    pub fn forward(&self, inputs: &Inputs) -> Prediction<'_> {
        let (leaves, mut states, mut maps) =
            (self.senses.encode(inputs), inputs.states.clone(), Vec::new());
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
}

impl Network for ActorCritic {
    fn senses(&self) -> &Senses {
        &self.senses
    }

    fn actor_reads(&self, leaf: usize) -> bool {
        self.encoder.reads(leaf)
    }

    fn feature_width(&self) -> usize {
        self.actor.layers.width()
    }

    fn state_widths(&self) -> Vec<usize> {
        self.actor.state_width().into_iter().chain(self.critic.state_width()).collect()
    }

    fn actor_states(&self) -> usize {
        self.actor.state_width().is_some().into()
    }

    fn noise_width(&self) -> usize {
        self.actions.noise_width()
    }

    fn draw_noise(&self, _: &mut dyn Executor, random: &mut Random, noise: &mut [f32]) {
        self.actions.draw_noise(random, noise, true);
    }

    fn has_density(&self) -> bool {
        true
    }

    fn answer(&self, inputs: &Inputs, question: Question) -> (Tensor, Vec<Tensor>) {
        let now = self.forward(inputs);
        let answer = match question {
            Question::Act => self.actions.to_env(now.policy.mode()),
            Question::Sample(noise) => self.actions.to_env(now.sample(noise)),
            Question::Value => now.value,
            Question::Features => now.features,
            Question::LogProb(action) => now.policy.env_log_prob(action),
        };
        (answer, now.states)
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
