//! A policy and a value function on the same observations.

use rollick_env::{Kind, Space};
use rollick_graph::{Executor, Group, Tensor, Variable};
use rollick_state::Random;

use super::builder::{Builder, Start};
use super::conditioning::{Condition, Conditioning};
use super::config::{Critic, OutputConfig};
use super::critic::{ValueHead, regressors};
use super::dense::Dense;
use super::distribution::{Actions, Distribution, Normal};
use super::encoder::FeatureExtractor;
use super::filters::Filters;
use super::inputs::{Encoded, Inputs};
use super::interface::{Network, NetworkOutput, Question};
use super::preprocessor::Preprocessor;
use super::spec::{Model, PolicySpec};
use super::torso::{SideInputs, Torso};
use super::valuation::Valuation;
use crate::Result;
use crate::settings::check;

#[derive(Clone)]
pub struct ActorCritic {
    pub preprocessor: Preprocessor,
    pub actions: Actions,
    /// The actor's weights, with any that the critic shares.
    pub actor_weights: Group,
    pub critic_weights: Group,
    /// Whether a value costs little beside an action, because the two share their work.
    pub shares_work: bool,
    pub valuation: Valuation,
    conditioning: Option<Conditioning>,
    heads: Vec<Head>,
    freezes_bias: bool,
    /// What a finished policy averages its probabilities over.
    filters: Vec<Filters>,
}

#[derive(Clone)]
struct Head {
    torso: Torso,
    output: Dense,
    critic: ValueHead,
}

/// All that the network says about a batch. A program computes only the parts that it uses.
pub struct Prediction<'a> {
    /// The actor's last hidden layer.
    pub features: Tensor,
    /// What follows it: logits, and the means of continuous actions.
    pub outputs: Tensor,
    pub policy: Distribution<'a>,
    /// `[batch]`
    pub value: Tensor,
    /// What is remembered after each row.
    pub states: Vec<Tensor>,
    /// With a task embedding, p(z | task) and z.
    pub latent: Option<(Normal, Tensor)>,
    /// Each CNN's last feature map, flat and joined.
    maps: Option<Tensor>,
    bottleneck: Option<Normal>,
    /// The value head's outputs.
    values: Tensor,
    valuation: Valuation,
}

impl ActorCritic {
    pub fn declare(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
    ) -> Result<Self> {
        let PolicySpec { spaces, network: config, add_ons, .. } = spec;
        let problem = "applies to off-policy algorithms; a Gaussian policy needs no bounds";
        check::that(config.action_bounds.is_none(), "network.action_bounds", problem)?;
        let one_encoder = [("network.critic.one_encoder", config.has_one_critic_encoder())];
        check::unused(&one_encoder, "on a single critic")?;

        let is_greedy = spec.model == Model::EpsilonGreedy;
        if is_greedy {
            refuse_for_q_learning(spec)?;
        }

        let (actor_weights, plan) = (builder.start_group(), config.actor());
        let encodings = &preprocessor.encodings[..];
        let extractor = FeatureExtractor::declare(
            builder,
            "actor",
            &plan.encoder,
            encodings,
            add_ons.bottleneck,
        )?;
        let conditioning = Conditioning::declare(builder, spec)?;
        let problem = "cannot be \"linear\" with network.heads or a task embedding";
        check::that(
            conditioning.is_none() || config.critic != Some(Critic::Linear),
            "network.critic",
            problem,
        )?;

        let embedding = conditioning.as_ref().filter(|own| own.latent_size > 0);
        let (latent_size, task_width) =
            embedding.map_or((0, 0), |own| (own.latent_size, own.count + own.latent_size));
        let name =
            |role: &str, head| if head == 0 { role.to_owned() } else { format!("{role}{head}") };
        let torso = |head| {
            let side = SideInputs::before_memory(latent_size);
            Torso::declare(builder, &name("actor", head), &plan, extractor.clone(), side, 0)
        };
        let torsos = (0..config.heads).map(torso).collect::<Result<Vec<_>>>()?;

        let features = torsos[0].width();
        let noisy_features = spec.model.uses_sde().then_some(features);
        let actions = Actions::declare(builder, &spaces.action, config, noisy_features)?;
        let output = |head| {
            let OutputConfig { gain, bias, .. } = config.output;
            let layer = builder.dense(
                &(name("actor", head) + ".head"),
                features,
                actions.head_width(),
                gain,
            );
            if bias != 0.0 {
                builder.restart(layer.bias, Start::Constant(bias as f32));
            }
            layer
        };
        let outputs: Vec<_> = (0..config.heads).map(output).collect();

        let (critic_weights, mut heads) = (builder.start_group(), Vec::<Head>::new());
        let values =
            if config.q_head { single_choice(&spaces.action, "network.q_head")? } else { 1 };
        for (torso, output) in torsos.into_iter().zip(outputs) {
            let (name, first) =
                (name("critic", heads.len()), heads.first().map(|head| &head.critic));
            let inputs = (encodings, task_width);
            let critic = match is_greedy {
                true => ValueHead::OnFeatures(output),
                false => {
                    ValueHead::declare(builder, (&name, first), config, inputs, &torso, values)?
                }
            };
            heads.push(Head { torso, output, critic });
        }

        Ok(Self {
            shares_work: config.q_head
                || is_greedy
                || config.critic.as_ref().is_some_and(Critic::shares_weights),
            valuation: match (is_greedy, config.q_head) {
                (true, _) => Valuation::Greedy { epsilon: builder.statistic("epsilon", 1, 0.0) },
                (_, true) => Valuation::Actions,
                _ => Valuation::State,
            },
            freezes_bias: config.output.freeze_bias,
            filters: fixed_filters(builder, spec, &preprocessor)?,
            preprocessor,
            actions,
            actor_weights,
            critic_weights,
            conditioning,
            heads,
        })
    }

    /// The coefficients of the critic, if it is the linear baseline.
    pub fn linear_baseline(&self) -> Option<Variable> {
        if let ValueHead::Linear(coefficients) = self.heads[0].critic {
            Some(coefficients)
        } else {
            None
        }
    }

    /// What the linear baseline's coefficients multiply.
    pub fn regressors(&self, inputs: &Inputs) -> Tensor {
        let age = inputs.states[self.state_widths().len() - 1];
        regressors(&self.preprocessor.encode(inputs).0.leaves, age)
    }

    pub fn forward(&self, inputs: &Inputs) -> Prediction<'_> {
        self.predict(&self.preprocessor.encode(inputs))
    }

    pub fn predict(&self, inputs: &Encoded) -> Prediction<'_> {
        let condition = self.conditioning.as_ref().map(|own| own.forward(&inputs.0));
        let latent = condition.and_then(|condition| condition.latent);
        let side = SideInputs::before_memory(latent.map(|(_, z)| z));
        let task = (condition.zip(latent))
            .map(|(condition, (_, z))| Tensor::concat(&[condition.task, z.stop_gradient()]));

        // One head acts for a whole episode, so all of them can keep their state in one place.
        let mut maps = Vec::new();
        let of_head = |Head { torso, output, critic }: &Head| -> Vec<_> {
            let actor = torso.forward(inputs, side);
            maps.extend(actor.joined_maps());
            let (values, critic_state) = critic.forward(inputs, &actor, task);
            let bias = output.bias.read();
            let bias = if self.freezes_bias { bias.stop_gradient() } else { bias };
            let outputs = actor.features.linear(output.weight.read(), Some(bias));
            [actor.features, outputs, values]
                .into_iter()
                .chain(actor.state)
                .chain(critic_state)
                .collect()
        };
        let results: Vec<_> = self.heads.iter().map(of_head).collect();
        let pick = |part: usize| Condition::pick(condition, results.iter().map(|each| each[part]));

        let [features, outputs, values] = [0, 1, 2].map(pick);
        let logits = self.valuation.logits(outputs, inputs.legal());
        let policy = self.actions.distribution(logits, features, inputs.0.legal);
        Prediction {
            states: (3..results[0].len()).map(pick).collect(),
            maps: (!maps.is_empty()).then(|| Condition::pick(condition, maps.into_iter())),
            bottleneck: self.heads[0].torso.extractor.bottleneck(&inputs.0.leaves),
            value: self.valuation.of_state(values, &policy, inputs.legal()),
            valuation: self.valuation,
            values,
            features,
            outputs,
            policy,
            latent,
        }
    }

    /// The mean of the policies on randomly filtered images, if there are such filters.
    fn averaged(&self, inputs: &Inputs) -> Option<Distribution<'_>> {
        let probabilities = self.filters.iter().map(|filters| {
            let mut encoded = self.preprocessor.encode(inputs);
            filters.apply(&mut encoded);
            self.predict(&encoded).policy.expectation()
        });
        let total = probabilities.reduce(|sum, term| sum + term)?;
        let logits = total.max(f32::MIN_POSITIVE).log();
        Some(self.actions.with_parameters(logits.log_softmax()))
    }
}

fn refuse_for_q_learning(PolicySpec { spaces, network, algo, .. }: &PolicySpec) -> Result<()> {
    let problem = format!("is {algo}, which needs one discrete action, not {}", spaces.action);
    check::that(is_single_choice(&spaces.action), "algo.name", problem)?;
    let changes = [
        ("network.critic", network.critic != Some(Critic::Copy)),
        ("network.q_head", network.q_head),
        ("network.output", !network.output.is_unset()),
    ];
    check::unused(&changes, &format!("on {algo}, whose one network gives Q"))
}

fn fixed_filters(
    builder: &mut Builder<'_>,
    spec: &PolicySpec,
    preprocessor: &Preprocessor,
) -> Result<Vec<Filters>> {
    if spec.add_ons.filters > 0 {
        single_choice(&spec.spaces.action, "regularizer.randomize.eval_draws")?;
    }
    let draw = |draw| {
        Filters::declare(preprocessor, |leaf, dims, deviation| {
            builder.untrained(&format!("filter.{draw}.{leaf}"), dims, Start::Normal { deviation })
        })
    };
    Ok((0..spec.add_ons.filters).map(draw).collect())
}

impl Network for ActorCritic {
    fn preprocessor(&self) -> &Preprocessor {
        &self.preprocessor
    }

    fn actor_reads(&self, leaf: usize) -> bool {
        self.heads[0].torso.extractor.reads(leaf)
    }

    fn feature_width(&self) -> usize {
        self.heads[0].torso.width()
    }

    fn map_dims(&self) -> Vec<[usize; 3]> {
        self.heads[0].torso.map_dims()
    }

    fn state_widths(&self) -> Vec<usize> {
        let Head { torso, critic, .. } = &self.heads[0];
        torso.state_width().into_iter().chain(critic.state_width()).collect()
    }

    fn actor_states(&self) -> usize {
        self.heads[0].torso.state_width().is_some().into()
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

    fn has_probabilities(&self) -> bool {
        self.actions.is_discrete()
    }

    fn conditioning(&self) -> Option<&Conditioning> {
        self.conditioning.as_ref()
    }

    fn answer(&self, inputs: &Inputs, question: Question) -> (Tensor, Vec<Tensor>) {
        let mut now = self.forward(inputs);
        now.policy = self.averaged(inputs).unwrap_or(now.policy);
        let answer = match question {
            Question::Probabilities => now.policy.expectation(),
            Question::Act | Question::Export => self.actions.to_env(now.policy.mode()),
            Question::Sample(noise) => self.actions.to_env(now.sample(noise)),
            Question::Value => now.value,
            Question::Features => now.features,
            Question::FeatureMaps => now.maps.expect("a CNN"),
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

    pub fn output(&self) -> NetworkOutput {
        let is_greedy = self.valuation.epsilon().is_some();
        NetworkOutput {
            features: self.features,
            preferences: if is_greedy { self.outputs } else { self.policy.expectation() },
            values: (!is_greedy).then(|| self.value.with_last_axis()),
            bottleneck: self.bottleneck,
            embedding: self.latent.map(|(distribution, _)| distribution),
            states: self.states.clone(),
        }
    }

    /// What the critic regresses on the return that followed a raw action: V, or that action's Q.
    pub fn estimate(&self, action: Tensor) -> Tensor {
        self.valuation.of_action(self.values, action)
    }
}

pub fn is_single_choice(space: &Space) -> bool {
    let is_choice =
        matches!(space.leaves("")[..], [(_, leaf)] if matches!(leaf.kind, Kind::Choice { .. }));
    is_choice && space.size() == 1
}

/// The number of actions in a space that is one discrete choice, which `key` needs.
pub fn single_choice(space: &Space, key: &str) -> Result<usize> {
    check::that(
        is_single_choice(space),
        key,
        format_args!("needs one discrete action, not {space}"),
    )?;
    Ok(space.width())
}
