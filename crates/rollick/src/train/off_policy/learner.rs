//! Off-policy training, whatever the algorithm.
//!
//! Everything is decided by counters, so where one iteration ends and the next begins has no effect.

use rollick_env::VectorEnv;
use rollick_graph::Executor;
use rollick_state::{Random, State, StateError, stream};

use super::acting::Acting;
use super::add_on::AddOn;
use super::add_ons::AddOnConfig;
use super::batch::BatchColumns;
use super::bootstrap::Bootstrap;
use super::exploration::Exploration;
use super::fields;
use super::hindsight::Hindsight;
use super::progress::Progress;
use super::rewards::Rewards;
use super::update::Updater;
use crate::algorithm::off_policy::{
    LONGEST_EPISODE, Networks, OffPolicyAlgorithm, OffPolicySettings,
};
use crate::experience::{Collector, REPLAY, Replay, ReplayShape, RewardShaping};
use crate::log::{Histogram, Metrics, Phase};
use crate::network::{Actor, Builder, Network};
use crate::regularizer::{self, Regularizers};
use crate::settings::{Clock, Interval, check};
use crate::train::terms::Terms;
use crate::train::{Learner, Plan, Teacher, UpdateStage};
use crate::{Context, Result};

/// About how many steps pass between the caller's chances to log, save or stop.
const ITERATION_STEPS: usize = 100;

pub struct OffPolicy {
    settings: OffPolicySettings,
    batches_sequences: bool,
    actor: Actor,
    acting: Acting,
    exploration: Exploration,
    replay: Replay,
    hindsight: Option<Hindsight>,
    batch: BatchColumns,
    updater: Updater,
    progress: Progress,
    rewards: Rewards,
    add_ons: Vec<Box<dyn AddOn>>,
    /// For actions, and for sampling replay.
    streams: [Random; 2],
    states: Vec<f32>,
    /// The gradient steps before this iteration.
    learned_before: u64,
    /// The gradient steps that follow the latest rollout.
    due: u64,
}

impl OffPolicy {
    pub fn declare(
        algorithm: &dyn OffPolicyAlgorithm,
        plan: Plan<'_>,
        add_ons: AddOnConfig<'_>,
        builder: &mut Builder<'_>,
    ) -> Result<Self> {
        let Plan { context, spec, preprocessor, .. } = plan;
        let network =
            |builder: &mut Builder<'_>| spec.declare_off_policy(builder, preprocessor.clone());
        let online = network(builder)?;
        let target = match spec.model.has_target() {
            true => builder.as_copy(Builder::TARGET, network)?,
            false => online.clone(),
        };
        let (settings, actor) = (algorithm.settings(), online.actor().clone());

        let length = context.network.sequence_length();
        let len = if algorithm.batches_sequences() { 1 } else { length };
        let sequences = ((settings.batch_size + len / 2) / len).max(1);
        let (rows, recalls_action) = (sequences * length, actor.recalled > 0);
        let setup =
            regularizer::Setup { blueprint: builder.blueprint, preprocessor, rows, recalls_action };
        let regularizers =
            Regularizers::declare(plan.regularizer, setup, online.state_widths(), context.seed)?;
        let state_widths = regularizers.state_widths();
        let shape = replay_shape(&settings, context, &actor, &state_widths, sequences)?;

        let hindsight =
            add_ons.her.map(|her| Hindsight::new(her, &shape.observation)).transpose()?;
        let rewards = Rewards::declare(builder, plan, &settings, &actor)?;
        let acting =
            Acting::declare(builder.blueprint, &*online, &regularizers, context.env.copies());
        let add_ons = add_ons.declare(builder, context, &*online, &acting, rows)?;

        let blueprint = &mut *builder.blueprint;
        let mut batch =
            BatchColumns::declare(blueprint, online.clone(), &shape, sequences, &state_widths);
        let exploration =
            Exploration::declare(blueprint, &*online, &batch, &spec.noise, algorithm.own_noise());
        let networks = Networks { online: &*online, target: &*target };
        let update = &algorithm.update(networks, blueprint)?;
        let bootstrap = Bootstrap::declare(blueprint, &batch, update);
        let atoms = bootstrap.as_ref().map_or(1, Bootstrap::width);
        let fields = fields::offered(&*online, spec.model, update, atoms);
        let mut terms = Terms::declare(builder, plan, &fields, rows)?;
        for part in update.parts() {
            let Some(method) = part.method.clone() else { continue };
            terms.add(builder.blueprint, &part.name, method, None);
        }
        let problem =
            "cannot be 0 for a loss that reads `terminated`, which is told by the discount";
        check::that(
            settings.gamma > 0.0 || !terms.read_any(&["terminated"]),
            "algo.gamma",
            problem,
        )?;

        let updater = Updater::declare(
            builder.blueprint,
            update,
            &settings,
            networks,
            (&mut batch, bootstrap),
            (regularizers, terms),
            plan,
        )?;

        Ok(Self {
            batches_sequences: algorithm.batches_sequences(),
            replay: Replay::new(shape),
            progress: Progress::default(),
            streams: ["actions", "replay"].map(|name| stream(context.seed, name)),
            states: Vec::new(),
            learned_before: 0,
            due: 0,
            settings,
            actor,
            acting,
            rewards,
            add_ons,
            exploration,
            hindsight,
            batch,
            updater,
        })
    }

    fn begin(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &Clock,
    ) -> Result<UpdateStage> {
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

        self.updater.clear(executor);
        self.rewards.bonuses.clear();
        self.updater.after_step(executor, [collector.episodes.steps; 2], clock);
        self.learned_before = self.updater.gradient_steps;
        Ok(UpdateStage::Act)
    }

    fn act(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
    ) -> Result<UpdateStage> {
        let (actor, progress, random) = (&self.actor, &mut self.progress, &mut self.streams[0]);
        progress.end_warm_up(match self.settings.learning_starts {
            // One endless episode already holds many sequences, and no other may ever come.
            Interval::Episodes(_) if self.batches_sequences && progress.seems_endless() => {
                Interval::Episodes(0)
            }
            length => length,
        });
        let is_random = progress.warm_up.is_none() && !self.exploration.own_noise.is_for_warm_up;
        let noise = self.exploration.advance(actor, executor, random, progress);
        self.acting.act(executor, collector.observations(), noise, is_random.then_some(random));

        let steps = collector.episodes.steps;
        for add_on in &mut self.add_ons {
            add_on.before_step(executor, collector.observations(), &mut self.acting, steps)?;
        }
        collector.timeline.lap(Phase::Act);
        Ok(UpdateStage::Step)
    }

    /// One step of all copies.
    fn step(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<UpdateStage> {
        let (actor, progress, before) = (&self.actor, &mut self.progress, collector.episodes.steps);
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
            if self.updater.learns_from_episodes() && len > 0 {
                let mut episode = self.replay.last_stretch(copy, len);
                self.rewards.complete_stretch(executor, &self.replay, &mut episode)?;
                self.updater.after_episode(executor, episode, &self.replay, clock)?;
            }
        }

        clock.advance_to(collector.episodes.steps);
        collector.statistics.publish(executor);
        self.exploration.decay(actor, executor, progress.since_warm_up().episodes);
        self.updater.after_step(executor, [before, collector.episodes.steps], clock);
        collector.timeline.lap(Phase::Act);
        self.rewards.bonuses.learn(executor)?;
        collector.timeline.lap(Phase::Bonus);

        let Some(new_steps) = progress.end_rollout(self.settings.train_freq) else {
            return Ok(self.act_or_end(clock));
        };
        let learns = progress.may_learn() && self.updater.samples_replay && !self.replay.is_empty();
        let wanted = u64::try_from(self.settings.gradient_steps).unwrap_or(new_steps);
        self.due = if learns { wanted } else { 0 };
        Ok(UpdateStage::Learn)
    }

    fn learn(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &Clock,
    ) -> Result<UpdateStage> {
        if self.due > 0 {
            (0..self.due)
                .try_for_each(|_| self.gradient_step(&mut *collector.env.env, executor, clock))?;
            collector.timeline.lap(Phase::Update);
        }
        Ok(self.act_or_end(clock))
    }

    fn act_or_end(&self, clock: &Clock) -> UpdateStage {
        let ticks = ITERATION_STEPS.div_ceil(self.progress.ages.len()) as u64;
        let is_over = self.progress.total.ticks.is_multiple_of(ticks) || clock.remaining == 0.0;
        if is_over { UpdateStage::End } else { UpdateStage::Act }
    }

    /// Samples a minibatch, and learns from it.
    fn gradient_step(
        &mut self,
        env: &mut dyn VectorEnv,
        executor: &mut dyn Executor,
        clock: &Clock,
    ) -> Result<()> {
        let batch = &mut self.batch;
        let beta = clock.read("algo.prioritized_beta", &self.settings.prioritized_beta)?;
        self.replay.sample(&mut self.streams[1], batch.sequences, beta, &mut batch.minibatch);
        if let Some(hindsight) = &mut self.hindsight {
            let sources = (&self.replay, &self.rewards.shaping);
            hindsight.relabel(env, sources, &mut self.streams[1], &mut batch.minibatch)?;
        }
        self.rewards.complete(executor, &self.replay, &mut batch.minibatch)?;
        for add_on in &mut self.add_ons {
            add_on.after_sampling(executor, &batch.minibatch)?;
        }

        self.updater.learn(executor, batch, clock)?;
        if let Some((_, errors)) = batch.priorities {
            let (minibatch, errors) = batch.read(executor, errors);
            self.replay.update_priorities(minibatch, errors);
        }

        let episodes = self.progress.since_warm_up().episodes;
        self.exploration.adapt(&self.actor, executor, batch, self.updater.gradient_steps, episodes);
        Ok(())
    }
}

impl Learner for OffPolicy {
    fn advance(
        &mut self,
        stage: UpdateStage,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<UpdateStage> {
        let next = match stage {
            UpdateStage::Begin => return self.begin(collector, executor, clock),
            UpdateStage::Act => self.act(collector, executor),
            UpdateStage::Step => self.step(collector, executor, clock),
            UpdateStage::Learn => self.learn(collector, executor, clock),
            UpdateStage::End => unreachable!("the run ends an update"),
        };
        match next {
            Ok(UpdateStage::End) | Err(_) => self.updater.terms.conclude(executor, next),
            Ok(_) => next,
        }
    }

    fn actions(&self) -> &[f32] {
        &self.acting.actions
    }

    fn raw_actions(&self, _: &dyn Executor) -> Vec<f32> {
        self.acting.raw.clone()
    }

    fn replace_actions(&mut self, raw: &[f32], actions: &[f32]) -> bool {
        self.acting.raw.copy_from_slice(raw);
        self.acting.actions.copy_from_slice(actions);
        true
    }

    fn count_from(&mut self, steps: u64) {
        self.progress.count_from(steps);
        // The count alone decides, so an empty buffer is not filled first.
        self.progress.warm_up.take_if(|_| self.replay.is_empty());
    }

    fn replay(&mut self) -> Option<&mut Replay> {
        Some(&mut self.replay)
    }

    fn reward_shaping(&mut self) -> Option<&mut RewardShaping> {
        Some(&mut self.rewards.shaping)
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.updater.report(executor, metrics);
        self.rewards.bonuses.report(metrics);
        self.add_ons.iter().for_each(|add_on| add_on.report(metrics));
        metrics.set("train/n_updates", self.updater.gradient_steps as f64);
        metrics.set("rollout/replay_size", self.replay.len() as f64);
        if let Some(noise) = &self.actor.noise {
            metrics.set("rollout/noise_scale", executor.scalar(noise.scale));
        }
    }

    fn histograms(&self) -> Vec<Histogram> {
        let batch = &self.batch.minibatch;
        let rows = batch.rows.iter().filter(|_| self.updater.gradient_steps > self.learned_before);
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
        let OffPolicySettings { learning_starts, train_freq, .. } = self.settings;
        let counts_episodes = |interval| matches!(interval, Interval::Episodes(_));
        (counts_episodes(learning_starts) || counts_episodes(train_freq))
            && self.updater.samples_replay
            && self.updater.gradient_steps == 0
            && self.progress.total.steps >= LONGEST_EPISODE as u64
    }

    fn teacher(&mut self) -> Option<&mut Teacher> {
        self.add_ons.iter_mut().find_map(|add_on| add_on.teacher())
    }

    fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_streams("streams", &self.streams);
        state.put_stream("update_stream", &self.updater.random);
        state.put_one("gradient_steps", self.updater.gradient_steps);
        state.put_child(REPLAY, self.replay.save());
        state.put_child("progress", self.progress.save());
        state.put_child("memories", self.acting.memories.save());
        state.put_child("exploration", self.exploration.save());
        state.put_child("update", self.updater.save_episodes());
        state.put_child("regularizers", self.updater.regularizers.save());
        self.updater.terms.save_stream(&mut state);
        self.rewards.save(&mut state);
        self.add_ons.iter().for_each(|add_on| state.put_child(add_on.name(), add_on.save()));
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.updater.gradient_steps = state.count("gradient_steps")?;
        self.replay.restore(&state.child(REPLAY))?;
        self.progress.restore(&state.child("progress"))?;
        self.acting.memories.restore(&state.child("memories"))?;
        self.exploration.restore(&state.child("exploration"))?;
        // Waiting episodes point into the replay.
        if !self.replay.is_empty() {
            self.updater.restore_episodes(&state.child("update"))?;
        }
        self.rewards.restore(state)?;
        self.add_ons.iter_mut().try_for_each(|add_on| add_on.restore(&state.child(add_on.name())))
    }

    fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.fill_streams("streams", &mut self.streams)?;
        self.updater.regularizers.restore_streams(&state.child("regularizers"))?;
        self.rewards.bonuses.restore_streams(&state.child("bonuses"))?;
        for add_on in &mut self.add_ons {
            add_on.restore_stream(&state.child(add_on.name()))?;
        }
        self.updater.terms.restore_stream(state)?;
        state.fill_stream("update_stream", &mut self.updater.random)
    }
}

fn replay_shape(
    settings: &OffPolicySettings,
    context: Context<'_>,
    actor: &Actor,
    state_widths: &[usize],
    sequences: usize,
) -> Result<ReplayShape> {
    let shape = ReplayShape {
        capacity: settings.buffer_size,
        copies: context.env.copies(),
        observation: actor.preprocessor.spaces.observation.clone(),
        frame_stack: context.env.frame_stack,
        mask_width: actor.preprocessor.mask_width,
        action_width: actor.range.width(),
        state_width: state_widths.iter().sum::<usize>() - actor.recalled,
        sequence_length: context.network.sequence_length(),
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
    check::that(
        sequences as u128 * shape.target_length() as u128 <= 1 << 30,
        "algo.batch_size",
        "is too large for sequences this long",
    )?;
    Ok(shape)
}
