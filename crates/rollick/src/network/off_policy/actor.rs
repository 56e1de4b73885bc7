//! The network that acts off-policy: a torso with a head, and the means to act noisily.

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{Executor, Group, Tensor, Variable};
use rollick_state::Random;

use super::noise::Noise;
use super::range::ActionRange;
use super::sale::Sale;
use crate::Result;
use crate::network::batch_norm::TrainingPass;
use crate::network::builder::Builder;
use crate::network::config::{Critic, NetworkConfig, TorsoPlan};
use crate::network::dense::{Dense, WeightNoise};
use crate::network::encoder::FeatureExtractor;
use crate::network::inputs::Encoded;
use crate::network::preprocessor::Preprocessor;
use crate::network::spec::PolicySpec;
use crate::network::torso::{Activations, SideInputs, Torso};
use crate::settings::check;

#[derive(Clone)]
pub struct Actor {
    pub preprocessor: Preprocessor,
    pub range: ActionRange,
    /// The weights of the torso and the head.
    pub weights: Group,
    /// The numbers of the previous action, which a memory reads. If any, they are the first state.
    pub recalled: usize,
    /// The chance of a random action, for discrete ones.
    pub epsilon: Option<Variable>,
    pub has_density: bool,
    /// What `[noise]` adds.
    pub noise: Option<Noise>,
    /// The random numbers that exploring takes for each row, besides any action noise.
    pub own_noise: usize,
    /// Whether those lie between 0 and 1. Otherwise they are unit normals.
    pub(super) draws_uniform: bool,
    /// The share of the run that is done, if acting may depend on that.
    pub progress: Option<Variable>,
    pub(super) torso: Torso,
    /// The encoders whose embeddings it reads, and that stay fixed for a time.
    pub(super) sale: Option<Sale>,
    head: Option<Dense>,
    /// The same torso and head with noise on their weights.
    perturbed: Option<(Torso, Option<Dense>)>,
    /// What noisy layers draw anew for each use.
    factors: Vec<Variable>,
}

/// Whether to apply any noise that is on the weights.
#[derive(Clone, Copy)]
pub enum Weights {
    Clean,
    Noisy,
}

impl Actor {
    /// The head has `outputs` outputs, and starts with the given gain.
    pub(super) fn declare(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
        range: ActionRange,
        (outputs, gain): (usize, f64),
    ) -> Result<Self> {
        let mut actor = Self::without_head(builder, spec, preprocessor, range)?;
        actor.head = Some(builder.dense("actor.head", actor.torso.width(), outputs, gain));
        if !builder.is_target() {
            actor.add_noise(builder, spec);
        }
        Ok(actor)
    }

    pub(super) fn without_head(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
        range: ActionRange,
    ) -> Result<Self> {
        let config = &spec.network;
        refuse_on_policy_settings(config, &spec.algo)?;

        let is_continuous = matches!(range, ActionRange::Box { .. });
        let recalled = if is_continuous && config.memory.is_some() { range.width() } else { 0 };

        let (encodings, bottleneck) = (&preprocessor.encodings, spec.add_ons.bottleneck);
        let sale = Sale::declare(builder, spec, encodings)?;
        let plan = TorsoPlan { variant: spec.model.torso_variant(1), ..config.actor() };
        let weights = builder.start_group();
        let extractor =
            FeatureExtractor::declare(builder, "actor", &plan.encoder, encodings, bottleneck)?;
        let (side, state) = (SideInputs::before_memory(recalled), usize::from(recalled > 0));
        let torso = Torso::declare(builder, "actor", &plan, extractor, side, state)?;

        Ok(Self {
            epsilon: (!is_continuous && !builder.is_target())
                .then(|| builder.statistic("epsilon", 1, 0.0)),
            head: None,
            draws_uniform: !is_continuous,
            progress: None,
            has_density: false,
            noise: None,
            own_noise: 0,
            perturbed: None,
            factors: Vec::new(),
            preprocessor,
            range,
            weights,
            recalled,
            torso,
            sale,
        })
    }

    /// Adds the exploration that `[noise]` asks for.
    fn add_noise(&mut self, builder: &mut Builder<'_>, spec: &PolicySpec) {
        let Some(mut noise) = Noise::declare(builder, &spec.noise) else { return };
        if noise.is_on_weights() {
            self.perturb(|dense| {
                let offset = builder.blueprint.scratch(dense.weight.shape().dims());
                noise.offsets.push(offset);
                WeightNoise::Offset { offset, scale: noise.scale }
            });
        }
        self.noise = Some(noise);
    }

    /// Makes every dense layer a noisy one.
    pub(super) fn add_noisy_layers(&mut self, builder: &mut Builder<'_>) {
        let mut factors = Vec::new();
        self.perturb(|dense| WeightNoise::factorised(builder, dense, &mut factors));
        self.factors = factors;
    }

    fn perturb(&mut self, mut noise_for: impl FnMut(&Dense) -> WeightNoise) {
        let (mut torso, mut head) = (self.torso.clone(), self.head);
        for dense in torso.dense_layers().chain(&mut head) {
            dense.noise = Some(noise_for(dense));
        }
        self.perturbed = Some((torso, head));
    }

    /// The widths of the previous action and of the memory's state, where it has them.
    pub(super) fn state_widths(&self) -> Vec<usize> {
        let recalled = Some(self.recalled).filter(|&width| width > 0);
        recalled.into_iter().chain(self.torso.state_width()).collect()
    }

    pub(super) fn previous_action(&self, inputs: &Encoded) -> Option<Tensor> {
        (self.recalled > 0).then(|| inputs.0.states[0])
    }

    /// The torso's results and the head's outputs, perhaps with the noise on the weights.
    pub(super) fn forward(&self, inputs: &Encoded, weights: Weights) -> (Activations, Tensor) {
        let (torso, head) = match (&self.perturbed, weights) {
            (Some((torso, head)), Weights::Noisy) => (torso, head),
            _ => (&self.torso, &self.head),
        };
        let activations = torso.forward(inputs, self.side_inputs(inputs));
        let outputs = head.map_or(activations.features, |head| head.forward(activations.features));
        (activations, outputs)
    }

    /// The head's outputs, with the batch's own statistics.
    pub(super) fn outputs_in_training(&self, inputs: &Encoded, pass: &mut TrainingPass) -> Tensor {
        let features = self.torso.train(&[(inputs, self.side_inputs(inputs))], pass)[0];
        self.head.map_or(features, |head| head.forward(features))
    }

    fn side_inputs(&self, inputs: &Encoded) -> SideInputs<Option<Tensor>> {
        let embeddings = self.sale.as_ref().map(|sale| sale.state(inputs));
        SideInputs { embeddings, ..SideInputs::before_memory(self.previous_action(inputs)) }
    }

    /// The numbers in the last hidden layer.
    pub fn feature_width(&self) -> usize {
        self.torso.width()
    }

    /// The last hidden layer.
    pub fn features(&self, inputs: &Encoded) -> Tensor {
        self.forward(inputs, Weights::Clean).0.features
    }

    /// The head's outputs.
    pub(super) fn outputs(&self, inputs: &Encoded, weights: Weights) -> Tensor {
        self.forward(inputs, weights).1
    }

    /// Σσ_W²h² + σ_b² for each output of a noisy head, where h is what it reads without noise.
    pub(super) fn head_variances(&self, inputs: &Encoded) -> Tensor {
        let noise = self.perturbed.as_ref().and_then(|(_, head)| head.as_ref()?.noise);
        let Some(WeightNoise::Factorised { deviations, .. }) = noise else {
            unreachable!("a noisy head")
        };
        let [of_weight, of_bias] = deviations.map(|deviation| deviation.read().square());
        self.features(inputs).square().linear(of_weight, Some(of_bias))
    }

    /// The numbers of action noise with which a row of noise starts.
    pub fn action_noise(&self) -> usize {
        let is_added = self.noise.as_ref().is_some_and(|noise| !noise.is_on_weights());
        if is_added { self.range.width() } else { 0 }
    }

    pub fn noise_width(&self) -> usize {
        (self.action_noise() + self.own_noise).max(1)
    }

    /// The scaled action noise, and the network's own.
    pub(super) fn split_noise(&self, row: Tensor) -> (Option<Tensor>, Option<Tensor>) {
        let (added, own) = (self.action_noise(), self.own_noise);
        let noise = self.noise.as_ref().filter(|_| added > 0);
        (
            noise.map(|noise| noise.scale.read() * row.slice(0, added)),
            (own > 0).then(|| row.slice(added, own)),
        )
    }

    /// Draws all noise afresh, as if each process had run for long.
    pub fn draw_noise(&self, executor: &mut dyn Executor, random: &mut Random, rows: &mut [f32]) {
        self.draw_own_noise(random, rows);
        self.draw_factors(executor, random);
        let Some(noise) = &self.noise else { return };

        for row in rows.chunks_mut(self.noise_width()) {
            noise.draw_stationary(random, &mut row[..self.action_noise()]);
        }
        let mut offsets = vec![0.0; noise.offset_count()];
        noise.draw_stationary(random, &mut offsets);
        noise.write_offsets(executor, &offsets);
    }

    /// Fills the part of each row that is not action noise.
    pub fn draw_own_noise(&self, random: &mut Random, rows: &mut [f32]) {
        for row in rows.chunks_mut(self.noise_width()) {
            let own = &mut row[self.action_noise()..][..self.own_noise];
            match self.draws_uniform {
                true => own.fill_with(|| random.random()),
                false => own.fill_with(|| random.sample(StandardNormal)),
            }
        }
    }

    /// Resamples the noisy layers.
    pub fn draw_factors(&self, executor: &mut dyn Executor, random: &mut Random) {
        for &factor in &self.factors {
            let normal = (0..factor.shape().size()).map(|_| random.sample(StandardNormal));
            executor.write(factor, &normal.collect::<Vec<_>>());
        }
    }
}

fn refuse_on_policy_settings(config: &NetworkConfig, algo: &str) -> Result<()> {
    let problem = format!("applies to on-policy algorithms, not to {algo}");
    check::that(!config.q_head, "network.q_head", &problem)?;
    check::that(config.heads == 1, "network.heads", &problem)?;
    check::that(config.output.is_unset(), "network.output", &problem)?;
    check::that(config.scale_actions, "network.scale_actions", &problem)?;
    check::that(
        config
            .critic
            .as_ref()
            .is_none_or(|critic| !critic.shares_weights() && *critic != Critic::Linear),
        "network.critic",
        format_args!("cannot be linear or share the actor's weights in {algo}; use \"copy\""),
    )
}

/// Refuses the settings of parts that a network lacks.
pub(super) fn refuse_unused(spec: &PolicySpec, has_critic: bool, has_spread: bool) -> Result<()> {
    let (config, algo) = (&spec.network, &spec.algo);
    check::that(
        has_critic || !matches!(config.critic, Some(Critic::Custom(_))),
        "network.critic",
        format_args!("has no effect: {algo} has one network, and no critic beside it"),
    )?;
    check::that(
        has_spread || config.log_std_init.is_none(),
        "network.log_std_init",
        format_args!("has no effect: this {algo} policy learns no deviation"),
    )
}
