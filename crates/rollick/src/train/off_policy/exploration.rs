//! The noise that training explores with, as it goes on from step to step.

use rollick_env::Outcome;
use rollick_graph::{Blueprint, Executor, Program, Variable};
use rollick_state::{Random, State, StateError};

use super::batch::BatchColumns;
use super::progress::Progress;
use crate::algorithm::off_policy::{LONGEST_EPISODE, OwnNoise};
use crate::network::{Actor, NoiseConfig, NoiseKind, OffPolicyNetwork};

/// The gradient steps between measurements of adaptive noise.
const ADAPTATION_INTERVAL: u64 = 10;
/// What one measurement changes adaptive noise by.
const ADAPTATION: f32 = 1.01;
/// Keeps adaptive noise finite when no size of it gives the distance.
const SCALE_RANGE: (f32, f32) = (1e-6, 1e3);

pub struct Exploration {
    /// A row for each copy, with its action noise first.
    rows: Vec<f32>,
    /// The noise on the weights, which all copies share. It follows the first copy's episodes.
    offsets: Vec<f32>,
    config: NoiseConfig,
    pub own_noise: OwnNoise,
    /// What measures the change that adaptive noise makes to actions, and where it puts that.
    distance: Option<(Program, Variable)>,
}

impl Exploration {
    pub fn declare(
        blueprint: &mut Blueprint,
        network: &dyn OffPolicyNetwork,
        batch: &BatchColumns,
        config: &NoiseConfig,
        own_noise: OwnNoise,
    ) -> Self {
        let distance = (config.kind == Some(NoiseKind::Adaptive)).then(|| {
            let (actor, distance) = (network.actor(), blueprint.scratch(&[]));
            let measure = batch.program(blueprint, |outputs, inputs| {
                let now = &actor.preprocessor.encode(inputs);
                let change = network.explore(now, None) - network.greedy(now);
                let mean_square = change.square().sum().batch_mean() / actor.range.width() as f32;
                outputs.assign(distance, mean_square.sqrt());
            });
            (measure, distance)
        });
        Self { rows: Vec::new(), offsets: Vec::new(), config: config.clone(), own_noise, distance }
    }

    /// Moves every process on by a step, and returns the rows of noise.
    pub fn advance(
        &mut self,
        actor: &Actor,
        executor: &mut dyn Executor,
        random: &mut Random,
        Progress { ages, waiting, .. }: &Progress,
    ) -> &[f32] {
        let (width, added) = (actor.noise_width(), actor.action_noise());
        let (OwnNoise { period, follows_rollouts, .. }, is_new) =
            (self.own_noise, self.rows.is_empty());
        self.rows.resize(ages.len() * width, 0.0);
        actor.draw_factors(executor, random);

        for (row, &age) in self.rows.chunks_mut(width).zip(ages) {
            let count = if follows_rollouts { waiting.ticks } else { age };
            if is_new || count.is_multiple_of(period.unwrap_or(LONGEST_EPISODE as u64)) {
                actor.draw_own_noise(random, row);
            }
            actor.noise.iter().for_each(|noise| noise.advance(random, &mut row[..added]));
        }

        if let Some(noise) = actor.noise.as_ref().filter(|noise| noise.is_on_weights()) {
            self.offsets.resize(noise.offset_count(), 0.0);
            if noise.kind == NoiseKind::OuWeights || ages[0].is_multiple_of(LONGEST_EPISODE as u64)
            {
                noise.advance(random, &mut self.offsets);
            }
            noise.write_offsets(executor, &self.offsets);
        }
        &self.rows
    }

    /// Resets the processes of copies that start an episode.
    pub fn forget_ended(&mut self, actor: &Actor, outcomes: &[Outcome]) {
        let rows = self.rows.chunks_mut(actor.noise_width()).zip(outcomes);
        rows.filter(|(_, outcome)| **outcome != Outcome::Continued)
            .for_each(|(row, _)| row[..actor.action_noise()].fill(0.0));
        if outcomes[0] != Outcome::Continued {
            self.offsets.fill(0.0);
        }
    }

    pub fn forget_all(&mut self) {
        self.rows.clear();
        self.offsets.clear();
    }

    /// Decays noise that does not adapt, given the episodes since the warm-up.
    pub fn decay(&self, actor: &Actor, executor: &mut dyn Executor, episodes: u64) {
        if let Some(noise) = actor.noise.as_ref().filter(|noise| noise.kind != NoiseKind::Adaptive)
        {
            executor.write(noise.scale, &[self.level(episodes)]);
        }
    }

    /// Follows a gradient step. It moves adaptive noise towards its distance, which is what decays.
    pub fn adapt(
        &self,
        actor: &Actor,
        executor: &mut dyn Executor,
        batch: &BatchColumns,
        gradient_steps: u64,
        episodes: u64,
    ) {
        if let (Some(noise), Some(distance)) = (&actor.noise, self.config.distance)
            && let Some((measure, measured)) = self.distance
            && gradient_steps.is_multiple_of(ADAPTATION_INTERVAL)
        {
            batch.run(executor, measure);
            let is_short = executor.scalar(measured) < distance as f32 * self.level(episodes);
            let factor = if is_short { ADAPTATION } else { ADAPTATION.recip() };
            let scale = factor * executor.scalar(noise.scale);
            executor.write(noise.scale, &[scale.clamp(SCALE_RANGE.0, SCALE_RANGE.1)]);
        }
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put("rows", &self.rows);
        state.put("offsets", &self.offsets);
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        (self.rows, self.offsets) = (state.get("rows")?, state.get("offsets")?);
        Ok(())
    }

    fn level(&self, episodes: u64) -> f32 {
        let NoiseConfig { decay, floor, .. } = self.config;
        decay.unwrap_or(1.0).powf(episodes as f64).max(floor.unwrap_or(0.0)) as f32
    }
}
