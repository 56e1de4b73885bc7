//! An actor of bounded continuous actions, and critics that value any such action.

use std::f32::consts::LN_2;

use rollick_graph::{Group, Tensor, Variable};

use super::actor::{Actor, Weights, refuse_unused};
use super::interface::OffPolicyNetwork;
use super::range::ActionRange;
use super::sale::Sale;
use crate::Result;
use crate::network::batch_norm::TrainingPass;
use crate::network::builder::{Builder, Start};
use crate::network::config::{ACTION_HEAD_GAIN, Critic, Layer, TorsoPlan};
use crate::network::dense::Dense;
use crate::network::distribution::{HALF_LOG_TAU, state_dependent_log_std, state_dependent_noise};
use crate::network::encoder::FeatureExtractor;
use crate::network::inputs::Encoded;
use crate::network::preprocessor::Preprocessor;
use crate::network::spec::{Model, PolicySpec};
use crate::network::torso::{SideInputs, Torso};
use crate::settings::check;

const MAX_CRITICS: usize = 32;
const LOG_STD_RANGE: (f32, f32) = (-20.0, 2.0);
/// With state-dependent noise, an unbounded mean can drift where tanh has no slope.
const MEAN_LIMIT: f32 = 2.0;

/// An actor of continuous actions between −1 and 1, and critics Q(s, a).
pub struct ActorAndCritics {
    actor: Actor,
    spread: Spread,
    critics: Vec<(Torso, Dense)>,
    trained_encoders: Option<Sale>,
    /// The actor's weights.
    pub actor_weights: Group,
    /// The weights of all critics.
    pub critic_weights: Group,
}

/// Where the deviation of the Gaussian before the tanh comes from.
#[derive(Clone, Copy)]
enum Spread {
    None,
    /// The second half of the head, plus a constant.
    Head(f32),
    /// The log deviations of gSDE's matrix.
    StateDependent(Variable),
}

impl ActorAndCritics {
    pub(crate) fn declare(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
    ) -> Result<Self> {
        let range = ActionRange::bounded(spec)?;
        let (width, is_stochastic) = (range.width(), spec.model.is_squashed());
        refuse_unused(spec, true, is_stochastic)?;

        let outputs = if is_stochastic && !spec.model.uses_sde() { 2 * width } else { width };
        let mut actor =
            Actor::declare(builder, spec, preprocessor, range, (outputs, ACTION_HEAD_GAIN))?;
        let log_std = |default| spec.network.log_std_init.unwrap_or(default) as f32;
        let spread;
        (spread, actor.own_noise) = match spec.model {
            Model::Squashed { use_sde: true, .. } => {
                let (dims, start) = ([width, actor.torso.width()], Start::Constant(log_std(-3.0)));
                (
                    Spread::StateDependent(builder.weight("action.log_std", &dims, start)),
                    dims[0] * dims[1],
                )
            }
            _ if is_stochastic => {
                check::within(
                    "network.log_std_init",
                    log_std(0.0),
                    LOG_STD_RANGE.0..=LOG_STD_RANGE.1,
                )?;
                (Spread::Head(log_std(0.0)), width)
            }
            _ => (Spread::None, 0),
        };
        actor.has_density = is_stochastic;

        let declare = |builder: &mut _| Sale::declare(builder, spec, &actor.preprocessor.encodings);
        let trained_encoders =
            if builder.is_target() { None } else { builder.as_copy(Builder::LATEST, declare)? };

        let (critic_weights, plan) = (builder.start_group(), critic_plan(spec));
        let n_critics = spec.model.n_critics().expect("a model with critics of actions");
        let n_quantiles = spec.model.n_quantiles()?;
        check::within("algo.n_critics", n_critics, 1..=MAX_CRITICS)?;
        let is_idle = n_critics == 1 && spec.network.has_one_critic_encoder();
        check::unused(&[("network.critic.one_encoder", is_idle)], "on a single critic")?;
        let mut shared = None;
        let critics = (0..n_critics).zip(actor.state_widths().len()..).map(|(index, state)| {
            let name = &match index {
                0 => "critic".to_owned(),
                1 => "twin".to_owned(),
                _ => format!("twin{index}"),
            };
            let encodings = &actor.preprocessor.encodings;
            let extractor = match shared.clone() {
                Some(extractor) => extractor,
                None => FeatureExtractor::declare(builder, name, &plan.encoder, encodings, None)?,
            };
            shared = spec.network.has_one_critic_encoder().then(|| extractor.clone());
            let before_memory = plan.memory.map_or(0, |_| actor.recalled);
            let side = SideInputs { before_memory, after_memory: width, embeddings: None };
            let torso = Torso::declare(builder, name, &plan, extractor, side, state)?;
            let head = builder.dense(&format!("{name}.head"), torso.width(), n_quantiles, 1.0);
            Ok((torso, head))
        });
        let critics = critics.collect::<Result<_>>()?;
        Ok(Self {
            actor_weights: actor.weights,
            actor,
            spread,
            critics,
            trained_encoders,
            critic_weights,
        })
    }

    /// The numbers in an action.
    pub fn action_size(&self) -> usize {
        self.actor.range.width()
    }

    /// The actor's action, without noise.
    pub fn action(&self, inputs: &Encoded) -> Tensor {
        self.mean(self.actor.outputs(inputs, Weights::Clean)).tanh()
    }

    /// For a squashed Gaussian, an action and its log-density, differentiably, from a unit normal
    /// for each number.
    pub fn sample(&self, inputs: &Encoded, normal: Tensor) -> (Tensor, Tensor) {
        self.sample_from(self.actor.outputs(inputs, Weights::Clean), inputs, normal)
    }

    /// The same for [`Model::Renormalized`], with the batch's own statistics.
    pub fn sample_in_training(
        &self,
        inputs: &Encoded,
        normal: Tensor,
        pass: &mut TrainingPass,
    ) -> (Tensor, Tensor) {
        self.sample_from(self.actor.outputs_in_training(inputs, pass), inputs, normal)
    }

    /// Each critic's quantiles of an action's return, as `[batch, n]`. A plain critic has one.
    pub fn quantiles(&self, inputs: &Encoded, action: Tensor) -> Vec<Tensor> {
        let quantiles = |(torso, head): &(Torso, Dense)| {
            head.forward(torso.forward(inputs, self.side_inputs(torso, inputs, action)).features)
        };
        self.critics.iter().map(quantiles).collect()
    }

    /// Each critic's value of an action, as `[batch]`.
    pub fn q_values(&self, inputs: &Encoded, action: Tensor) -> Vec<Tensor> {
        self.quantiles(inputs, action).into_iter().map(Tensor::mean).collect()
    }

    /// The same for [`Model::Renormalized`], of pairs that together are the normalised batch.
    pub fn q_values_in_training<const N: usize>(
        &self,
        pairs: [(&Encoded, Tensor); N],
        pass: &mut TrainingPass,
    ) -> [Vec<Tensor>; N] {
        let mut values = [const { Vec::new() }; N];
        for (torso, head) in &self.critics {
            let parts = pairs.map(|(own, action)| (own, self.side_inputs(torso, own, action)));
            for (values, features) in values.iter_mut().zip(torso.train(&parts, pass)) {
                values.push(head.forward(features).reshape(&[]));
            }
        }
        values
    }

    /// The smallest of [`ActorAndCritics::q_values`].
    pub fn min_q(&self, inputs: &Encoded, action: Tensor) -> Tensor {
        self.q_values(inputs, action).into_iter().reduce(Tensor::min).expect("a critic")
    }

    /// The mean of [`ActorAndCritics::q_values`].
    pub fn mean_q(&self, inputs: &Encoded, action: Tensor) -> Tensor {
        self.q_values(inputs, action).into_iter().sum::<Tensor>() / self.critics.len() as f32
    }

    /// For [`Model::Sale`], the encoders whose embeddings the actor and the critics read.
    pub fn fixed_encoders(&self) -> &Sale {
        self.actor.sale.as_ref().expect("a model with embeddings")
    }

    /// The encoders that are trained in their place, which a target network lacks.
    pub fn trained_encoders(&self) -> &Sale {
        self.trained_encoders.as_ref().expect("an online model with embeddings")
    }

    fn side_inputs(
        &self,
        critic: &Torso,
        inputs: &Encoded,
        action: Tensor,
    ) -> SideInputs<Option<Tensor>> {
        let embed =
            |sale: &Sale| Tensor::concat(&[sale.state_action(inputs, action), sale.state(inputs)]);
        SideInputs {
            before_memory: critic.state_width().and(self.actor.previous_action(inputs)),
            after_memory: Some(action),
            embeddings: self.actor.sale.as_ref().map(embed),
        }
    }

    fn sample_from(&self, head: Tensor, inputs: &Encoded, normal: Tensor) -> (Tensor, Tensor) {
        let (mean, log_std) = self.gaussian(head, inputs);
        let unsquashed = mean + log_std.exp() * normal;
        (unsquashed.tanh(), squashed_log_prob(unsquashed, normal, log_std))
    }

    /// The mean before the tanh.
    fn mean(&self, head: Tensor) -> Tensor {
        let mean = head.slice(0, self.actor.range.width());
        if let Spread::StateDependent(_) = self.spread {
            mean.clamp(-MEAN_LIMIT, MEAN_LIMIT)
        } else {
            mean
        }
    }

    /// The mean and the log deviation before the tanh.
    fn gaussian(&self, head: Tensor, inputs: &Encoded) -> (Tensor, Tensor) {
        let width = self.actor.range.width();
        let log_std = match self.spread {
            Spread::Head(start) => {
                (head.slice(width, width) + start).clamp(LOG_STD_RANGE.0, LOG_STD_RANGE.1)
            }
            Spread::StateDependent(log_std) => {
                state_dependent_log_std(log_std, self.actor.features(inputs))
            }
            Spread::None => unreachable!("a deterministic actor has no Gaussian"),
        };
        (self.mean(head), log_std)
    }
}

/// With embeddings, a critic that is a copy of the actor has ELUs in place of its ReLUs.
fn critic_plan(spec: &PolicySpec) -> TorsoPlan<'_> {
    let mut plan = TorsoPlan { variant: spec.model.torso_variant(2), ..spec.network.own_critic() };
    if matches!((spec.model, &spec.network.critic), (Model::Sale { .. }, Some(Critic::Copy))) {
        plan.layers.iter_mut().filter(|own| **own == Layer::Relu).for_each(|own| *own = Layer::Elu);
    }
    plan
}

/// The log-density of `tanh u`, where `u` lies `normal` deviations from its mean.
fn squashed_log_prob(u: Tensor, normal: Tensor, log_std: Tensor) -> Tensor {
    let log_slope = 2.0 * (LN_2 - u - (-2.0 * u).softplus());
    -(0.5 * normal.square() + log_std + HALF_LOG_TAU + log_slope).sum()
}

impl OffPolicyNetwork for ActorAndCritics {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn critics(&self) -> Vec<&Torso> {
        self.critics.iter().map(|(torso, _)| torso).collect()
    }

    fn greedy(&self, inputs: &Encoded) -> Tensor {
        self.action(inputs)
    }

    fn value(&self, inputs: &Encoded) -> Tensor {
        self.min_q(inputs, self.action(inputs))
    }

    fn preferences_and_values(&self, inputs: &Encoded) -> (Tensor, Option<Tensor>) {
        let best = self.greedy(inputs);
        let values = self.q_values(inputs, inputs.0.action.unwrap_or(best));
        let values: Vec<_> = values.into_iter().map(Tensor::with_last_axis).collect();
        (best, Some(Tensor::concat(&values)))
    }

    fn explore(&self, inputs: &Encoded, normal: Option<Tensor>) -> Tensor {
        let features = self.actor.features(inputs);
        let head = self.actor.outputs(inputs, Weights::Noisy);
        let deviation = normal.map(|normal| match self.spread {
            Spread::StateDependent(log_std) => state_dependent_noise(log_std, normal, features),
            _ => self.gaussian(head, inputs).1.exp() * normal,
        });
        deviation.map_or(self.mean(head), |deviation| self.mean(head) + deviation).tanh()
    }

    fn log_prob(&self, inputs: &Encoded, action: Tensor) -> Tensor {
        let (mean, log_std) = self.gaussian(self.actor.outputs(inputs, Weights::Clean), inputs);
        let inside = action.clamp(f32::EPSILON - 1.0, 1.0 - f32::EPSILON);
        let unsquashed = 0.5 * ((1.0 + inside).log() - (1.0 - inside).log());
        squashed_log_prob(unsquashed, (unsquashed - mean) / log_std.exp(), log_std)
    }
}
