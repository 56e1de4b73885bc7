//! What all off-policy networks have: a trunk with a head, and the means to act noisily.

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{Executor, Group, Tensor, Variable};
use rollick_state::Random;

use super::noise::Noise;
use super::range::ActionRange;
use super::trunk::{Context, Extras, Trunk};
use crate::Result;
use crate::config::check;
use crate::network::builder::{Builder, Dense};
use crate::network::config::NetworkConfig;
use crate::network::critic::Critic;
use crate::network::pass::{Encoded, Inputs};
use crate::network::preprocessor::Preprocessor;
use crate::network::weight_noise::WeightNoise;
use crate::policy::PolicySpec;

#[derive(Clone)]
pub struct Body {
    pub preprocessor: Preprocessor,
    pub range: ActionRange,
    /// The weights of the trunk and the head.
    pub weights: Group,
    pub state_widths: Vec<usize>,
    pub has_density: bool,
    /// What `[noise]` adds.
    pub noise: Option<Noise>,
    /// The random numbers that exploring takes for each row, besides any action noise.
    pub own_noise: usize,
    pub(super) trunk: Trunk,
    head: Dense,
    /// The same trunk and head with noise on their weights.
    perturbed: Option<(Trunk, Dense)>,
    /// What noisy layers draw anew for each use.
    factors: Vec<Variable>,
}

impl Body {
    /// The head has `outputs` outputs, and starts with the given gain.
    pub(super) fn declare(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
        range: ActionRange,
        (outputs, gain): (usize, f64),
    ) -> Result<Self> {
        let config = &spec.network;
        refuse_on_policy_settings(config, &spec.algo)?;

        let is_continuous = matches!(range, ActionRange::Box { .. });
        let recalled = if is_continuous && config.memory.is_some() { range.width() } else { 0 };
        let mut state_widths: Vec<_> = Some(recalled).into_iter().filter(|&len| len > 0).collect();

        let weights = builder.start_group();
        let extras = Extras { recalled, beside: 0, bottleneck: spec.add_ons.bottleneck };
        let trunk = Trunk::declare(
            builder,
            "actor",
            &config.actor(),
            &preprocessor,
            extras,
            &mut state_widths,
        )?;
        Ok(Self {
            head: builder.dense("actor.head", trunk.width(), outputs, gain),
            has_density: false,
            noise: None,
            own_noise: 0,
            perturbed: None,
            factors: Vec::new(),
            preprocessor,
            range,
            weights,
            state_widths,
            trunk,
        })
    }

    /// Adds the exploration that `[noise]` asks for.
    pub(super) fn add_noise(&mut self, builder: &mut Builder<'_>, spec: &PolicySpec) {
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
        let (mut trunk, mut head) = (self.trunk.clone(), self.head);
        for dense in trunk.dense_layers().chain([&mut head]) {
            dense.noise = Some(noise_for(dense));
        }
        self.perturbed = Some((trunk, head));
    }

    pub fn context(&self, inputs: &Inputs) -> Context {
        self.context_of(&self.preprocessor.encode(inputs))
    }

    pub fn context_of(&self, Encoded(inputs): &Encoded) -> Context {
        let states = &inputs.states[..self.state_widths.len()];
        Context {
            leaves: inputs.leaves.clone(),
            legal: inputs.legal,
            restart: inputs.restart,
            noise: inputs.noise,
            before: states.into(),
            after: states.into(),
            recalls_action: self.recalled() > 0,
        }
    }

    /// The width of the first state, if that is the previous action.
    pub fn recalled(&self) -> usize {
        if self.trunk.states_through() == 2 { self.state_widths[0] } else { 0 }
    }

    /// The head's outputs.
    pub(super) fn forward(&self, context: &mut Context) -> Tensor {
        self.head.forward(self.trunk.forward(context, None))
    }

    /// The head's outputs, with any noise on the weights.
    pub(super) fn forward_noisily(&self, context: &mut Context) -> Tensor {
        match &self.perturbed {
            Some((trunk, head)) => head.forward(trunk.forward(context, None)),
            None => self.forward(context),
        }
    }

    /// Σσ_W²h² + σ_b² for each output of a noisy head, where h is what it reads without noise.
    pub(super) fn head_variances(&self, context: &mut Context) -> Tensor {
        let noise = self.perturbed.as_ref().and_then(|(_, head)| head.noise);
        let Some(WeightNoise::Factorised { deviations, .. }) = noise else {
            unreachable!("a noisy head")
        };
        let [of_weight, of_bias] = deviations.map(|deviation| deviation.read().square());
        self.trunk.forward(context, None).square().linear(of_weight, Some(of_bias))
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

    /// Fills the part of each row that is not action noise: uniform numbers for a discrete choice,
    /// and otherwise normal ones.
    pub fn draw_own_noise(&self, random: &mut Random, rows: &mut [f32]) {
        for row in rows.chunks_mut(self.noise_width()) {
            let own = &mut row[self.action_noise()..][..self.own_noise];
            match self.range {
                ActionRange::Choice { .. } => own.fill_with(|| random.random()),
                ActionRange::Box { .. } => own.fill_with(|| random.sample(StandardNormal)),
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
