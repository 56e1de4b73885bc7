//! Off-policy training, whatever the algorithm.
//!
//! Everything is decided by counters, so where one iteration ends and the next begins has no effect.

use std::sync::Arc;

use rollick_graph::{Blueprint, Executor};
use rollick_state::{Random, State, StateError, stream};

use super::acting::Acting;
use super::add_on::{self, AddOn};
use super::advice::Teacher;
use super::exploration::Exploration;
use super::lesson::Lesson;
use super::progress::Progress;
use super::rewards::Rewards;
use super::settings::LoopSettings;
use super::{LONGEST_EPISODE, Update};
use crate::Result;
use crate::config::{Config, Declared};
use crate::experience::{Collector, REPLAY, Replay, ReplayShape};
use crate::log::{Histogram, Metrics, Phase};
use crate::network::{Actor, Builder, Network, OffPolicyNetwork, PolicySpec, Preprocessor};
use crate::regularizer::{self, Regularizers};
use crate::run::Learner;
use crate::settings::{Clock, Interval, check};

/// About how many steps pass between the caller's chances to log, save or stop.
const ITERATION_STEPS: usize = 100;

pub struct OffPolicy {
    settings: LoopSettings,
    actor: Actor,
    acting: Acting,
    exploration: Exploration,
    replay: Replay,
    lesson: Lesson,
    update: Box<dyn Update>,
    progress: Progress,
    rewards: Rewards,
    add_ons: Vec<Box<dyn AddOn>>,
    /// For actions, and for sampling replay.
    streams: [Random; 2],
    states: Vec<f32>,
    /// The gradient steps before this iteration.
    learned_before: u64,
}

impl OffPolicy {
    pub(super) fn declare<N: OffPolicyNetwork + 'static, U: Update + 'static>(
        settings: LoopSettings,
        config: &Config,
        network: Arc<N>,
        builder: &mut Builder<'_>,
        declare_update: impl FnOnce(&mut Blueprint, &Arc<N>, &Lesson) -> U,
    ) -> Result<Declared> {
        let (actor, env) = (network.actor().clone(), &config.env);
        let length = config.network.sequence_length();
        let len = if settings.batches_sequences { 1 } else { length };
        let sequences = ((settings.batch_size + len / 2) / len).max(1);
        let rows = sequences * length;
        let setup = regularizer::Setup {
            blueprint: builder.blueprint,
            preprocessor: &actor.preprocessor,
            rows,
            recalls_action: actor.recalled > 0,
        };
        let regularizers = Regularizers::declare(
            &config.regularizer,
            setup,
            (network.clone() as Arc<dyn OffPolicyNetwork>).state_widths(),
            config.seed,
        )?;
        let shape = replay_shape(&settings, config, &actor, &regularizers.state_widths())?;
        let input_rows = sequences as u128 * shape.target_length() as u128;
        check::that(
            input_rows <= 1 << 30,
            "algo.batch_size",
            "is too large for sequences this long",
        )?;

        let rewards = Rewards::declare(builder, config, &settings, &actor)?;
        let acting = Acting::declare(builder.blueprint, &*network, &regularizers, env.n_envs);
        let add_ons = add_on::declare(builder, config, &*network, &acting, rows)?;

        let blueprint = &mut *builder.blueprint;
        let lesson =
            Lesson::declare(blueprint, &actor, &shape, sequences, regularizers, config.seed);
        let (noise, period) = (&config.noise, settings.noise_period);
        let exploration = Exploration::declare(blueprint, &*network, &lesson, noise, period);

        let learner = Self {
            update: Box::new(declare_update(blueprint, &network, &lesson)),
            replay: Replay::new(shape),
            progress: Progress::default(),
            streams: ["actions", "replay"].map(|name| stream(config.seed, name)),
            states: Vec::new(),
            learned_before: 0,
            settings,
            actor,
            acting,
            rewards,
            add_ons,
            exploration,
            lesson,
        };
        Ok((Arc::new(network as Arc<dyn OffPolicyNetwork>), Box::new(learner)))
    }

    fn prepare(&mut self, collector: &mut Collector) -> Result<()> {
        let (episodes_are_new, copies) = (collector.prepare()?, collector.observations().copies());
        let was_left_out = self.replay.is_empty() && self.progress.total.steps > 0;
        if was_left_out {
            let warm_up = self.progress.warm_up.unwrap_or_default().steps;
            self.progress.refilled_at = self.progress.total.steps.saturating_add(warm_up);
        }

        if episodes_are_new || was_left_out || self.progress.ages.len() != copies {
            self.progress.ages = vec![0; copies];
            self.acting.memories.forget_all();
            self.exploration.forget_all();
            self.rewards.forget_episodes();
            self.add_ons.iter_mut().for_each(|add_on| add_on.forget_episodes());
            self.replay.begin(collector.observations());
        }
        Ok(())
    }

    /// One step of all copies.
    fn step(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<()> {
        let (actor, progress, random) = (&self.actor, &mut self.progress, &mut self.streams[0]);
        progress.end_warm_up(match self.settings.learning_starts {
            // One endless episode already holds many sequences, and no other may ever come.
            Interval::Episodes(_)
                if self.settings.batches_sequences && progress.seems_endless() =>
            {
                Interval::Episodes(0)
            }
            length => length,
        });
        let noise = self.exploration.advance(actor, executor, random, &progress.ages);
        self.acting.act(
            executor,
            collector.observations(),
            noise,
            progress.warm_up.is_none().then_some(random),
        );

        let before = collector.episodes.steps;
        for add_on in &mut self.add_ons {
            add_on.before_step(executor, collector.observations(), &mut self.acting, before)?;
        }

        self.rewards.bonuses.before_step(collector.observations(), &self.acting.actions);
        let step = collector.advance(&self.acting.actions)?;
        self.rewards.bonuses.after_step(step);
        self.acting.memories.forget_ended(&step.outcomes);
        self.exploration.forget_ended(actor, &step.outcomes);
        self.add_ons.iter_mut().for_each(|add_on| add_on.after_step(&step.outcomes));

        self.rewards.earn(executor, &step.rewards, &step.outcomes)?;
        self.acting.memories.gather(usize::from(actor.recalled > 0), &mut self.states);
        self.replay.record(&self.acting.raw, &self.rewards.kept, &self.states, step);

        progress.tick();
        for (copy, &outcome) in step.outcomes.iter().enumerate() {
            let Some(len) = progress.count(copy, outcome) else { continue };
            let len = len.min(progress.since_warm_up().ticks as usize);
            if self.update.learns_from_episodes() && len > 0 {
                let mut episode = self.replay.last_stretch(copy, len);
                self.rewards.complete_stretch(executor, &self.replay, &mut episode)?;
                self.update.episode_ended(executor, episode, &self.replay, clock)?;
            }
        }

        clock.advance_to(collector.episodes.steps);
        collector.statistics.publish(executor);
        self.exploration.decay(actor, executor, progress.since_warm_up().episodes);
        self.update.stepped(executor, [before, collector.episodes.steps], clock);
        Ok(())
    }

    /// One gradient step.
    fn learn(&mut self, executor: &mut dyn Executor, clock: &Clock) -> Result<()> {
        let (lesson, settings) = (&mut self.lesson, &self.settings);
        let beta = clock.read("algo.prioritized_beta", &settings.prioritized_beta)?;
        self.replay.sample(&mut self.streams[1], lesson.sequences, beta, &mut lesson.minibatch);
        self.rewards.complete(executor, &self.replay, &mut lesson.minibatch)?;
        for add_on in &mut self.add_ons {
            add_on.after_sampling(executor, &lesson.minibatch)?;
        }
        lesson.load(executor);

        lesson.number += 1;
        self.update.learn(executor, lesson, clock)?;
        if let Some((minibatch, errors)) = lesson.errors(executor) {
            self.replay.update_priorities(minibatch, errors);
        }

        let episodes = self.progress.since_warm_up().episodes;
        self.exploration.adapt(&self.actor, executor, lesson, episodes);
        Ok(())
    }
}

impl Learner for OffPolicy {
    fn iterate(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<()> {
        self.prepare(collector)?;
        self.update.clear(executor);
        self.rewards.bonuses.clear();
        self.update.stepped(executor, [collector.episodes.steps; 2], clock);
        self.learned_before = self.lesson.number;
        let ticks = ITERATION_STEPS.div_ceil(self.progress.ages.len()) as u64;

        loop {
            self.step(collector, executor, clock)?;
            collector.timeline.lap(Phase::Act);
            self.rewards.bonuses.learn(executor)?;
            collector.timeline.lap(Phase::Bonus);

            let turn = self.progress.take_turn(self.settings.train_freq);
            if let Some(new_steps) =
                turn.filter(|_| self.settings.samples_replay && !self.replay.is_empty())
            {
                for _ in 0..u64::try_from(self.settings.gradient_steps).unwrap_or(new_steps) {
                    self.learn(executor, clock)?;
                }
                collector.timeline.lap(Phase::Update);
            }
            if self.progress.total.ticks.is_multiple_of(ticks) || clock.remaining == 0.0 {
                return Ok(());
            }
        }
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.update.report(executor, metrics);
        self.rewards.bonuses.report(metrics);
        self.add_ons.iter().for_each(|add_on| add_on.report(metrics));
        metrics.set("train/n_updates", self.lesson.number as f64);
        metrics.set("rollout/replay_size", self.replay.len() as f64);
        if let Some(noise) = &self.actor.noise {
            metrics.set("rollout/noise_scale", executor.scalar(noise.scale));
        }
    }

    fn histograms(&self) -> Vec<Histogram> {
        let batch = &self.lesson.minibatch;
        let rows = batch.rows.iter().filter(|_| self.lesson.number > self.learned_before);
        let rewards = rows.filter_map(|&row| batch.rewards.get(row as usize).copied());
        Histogram::of("train/rewards", rewards)
            .into_iter()
            .chain(self.rewards.bonuses.histograms())
            .collect()
    }

    fn host_bytes(&self) -> u128 {
        self.replay.planned_bytes() + self.rewards.bonuses.host_bytes()
    }

    fn waits_for_episodes(&self) -> bool {
        let LoopSettings { learning_starts, train_freq, samples_replay, .. } = self.settings;
        let counts_episodes = |interval| matches!(interval, Interval::Episodes(_));
        (counts_episodes(learning_starts) || counts_episodes(train_freq))
            && samples_replay
            && self.lesson.number == 0
            && self.progress.total.steps >= LONGEST_EPISODE as u64
    }

    fn teacher(&mut self) -> Option<&mut Teacher> {
        self.add_ons.iter_mut().find_map(|add_on| add_on.teacher())
    }

    fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_streams("streams", &self.streams);
        state.put_stream("update_stream", &self.lesson.random);
        state.put_one("gradient_steps", self.lesson.number);
        state.put_child(REPLAY, self.replay.save());
        state.put_child("progress", self.progress.save());
        state.put_child("memories", self.acting.memories.save());
        state.put_child("exploration", self.exploration.save());
        state.put_child("update", self.update.save());
        state.put_child("regularizers", self.lesson.regularizers.save());
        self.rewards.save(&mut state);
        self.add_ons.iter().for_each(|add_on| state.put_child(add_on.name(), add_on.save()));
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.lesson.number = state.count("gradient_steps")?;
        self.replay.restore(&state.child(REPLAY))?;
        self.progress.restore(&state.child("progress"))?;
        self.acting.memories.restore(&state.child("memories"))?;
        self.exploration.restore(&state.child("exploration"))?;
        // What an update keeps may point into the replay.
        if !self.replay.is_empty() {
            self.update.restore(&state.child("update"))?;
        }
        self.rewards.restore(state)?;
        self.add_ons.iter_mut().try_for_each(|add_on| add_on.restore(&state.child(add_on.name())))
    }

    fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.fill_streams("streams", &mut self.streams)?;
        self.lesson.regularizers.restore_streams(&state.child("regularizers"))?;
        self.rewards.bonuses.restore_streams(&state.child("bonuses"))?;
        for add_on in &mut self.add_ons {
            add_on.restore_stream(&state.child(add_on.name()))?;
        }
        state.fill_stream("update_stream", &mut self.lesson.random)
    }
}

fn replay_shape(
    settings: &LoopSettings,
    config: &Config,
    actor: &Actor,
    state_widths: &[usize],
) -> Result<ReplayShape> {
    let shape = ReplayShape {
        capacity: settings.buffer_size,
        copies: config.env.n_envs,
        observation: actor.preprocessor.spaces.observation.clone(),
        frame_stack: config.env.frame_stack,
        mask_width: actor.preprocessor.mask_width,
        action_width: actor.range.width(),
        state_width: state_widths.iter().sum::<usize>() - actor.recalled,
        sequence_length: config.network.sequence_length(),
        n_steps: settings.n_steps,
        gamma: settings.gamma as f32,
        priority_exponent: settings.prioritized.then_some(settings.prioritized_alpha),
    };
    let least = shape.min_capacity();
    check::that(
        shape.capacity >= least,
        "algo.buffer_size",
        format_args!("must be at least {least} for these copies, stacked frames and sequences"),
    )?;
    Ok(shape)
}

/// The trained network and its target.
pub fn networks<N: OffPolicyNetwork>(
    builder: &mut Builder<'_>,
    spec: &PolicySpec,
) -> Result<[Arc<N>; 2]> {
    let preprocessor = Preprocessor::declare(builder, spec)?;
    let online = spec.declare_off_policy(builder, preprocessor.clone())?;
    let target = builder.as_target(|builder| spec.declare_off_policy(builder, preprocessor))?;
    Ok([online, target].map(|each| Arc::downcast(each).expect("the model's network")))
}
