//! One iteration of on-policy training, whatever the algorithm.

use rollick_graph::{Blueprint, Executor, Program, Rows, Variable};
use rollick_state::{Random, State, StateError, stream};

use super::add_on::{self, AddOn};
use super::samples::Samples;
use super::settings::LoopSettings;
use super::{Update, baseline};
use crate::Result;
use crate::config::Config;
use crate::experience::{Collector, RewardShaping};
use crate::learning::valid;
use crate::log::{Histogram, Metrics, Phase};
use crate::network::{Actions, ActorCritic, Builder};
use crate::run::Learner;
use crate::settings::Clock;

pub struct OnPolicy {
    settings: LoopSettings,
    actions: Actions,
    samples: Samples,
    update: Box<dyn Update>,
    baseline: Option<Box<dyn Update>>,
    add_ons: Vec<Box<dyn AddOn>>,
    /// What measures how far an update moved the policy, and where it puts that.
    kl: Option<(Program, Variable)>,
    shaping: RewardShaping,
    action_random: Random,
}

impl OnPolicy {
    pub(super) fn declare<U: Update + 'static>(
        mut settings: LoopSettings,
        config: &Config,
        network: &ActorCritic,
        builder: &mut Builder<'_>,
        declare_update: impl FnOnce(&mut Blueprint, &Samples) -> U,
    ) -> Result<Box<dyn Learner>> {
        settings.log_kl |= add_on::need_kl(config);
        settings.keeps_distributions |= settings.log_kl;
        let samples = Samples::declare(builder, network, &settings, config)?;
        let add_ons = add_on::declare(builder, config, network, &samples, settings.gamma)?;
        let blueprint = &mut *builder.blueprint;
        let update = Box::new(declare_update(blueprint, &samples));
        let baseline =
            baseline::declare(blueprint, network, &samples, settings.stand_alone_critic.as_ref());
        let kl = settings.log_kl.then(|| {
            let kl = blueprint.scratch(&[]);
            let measure = samples.program(blueprint, network, usize::MAX, |outputs, now| {
                outputs.assign(kl, samples.kl(network, &now));
            });
            (measure, kl)
        });

        Ok(Box::new(Self {
            shaping: RewardShaping::new(&config.env, settings.gamma),
            action_random: stream(config.seed, "actions"),
            actions: network.actions.clone(),
            settings,
            samples,
            update,
            baseline,
            add_ons,
            kl,
        }))
    }

    fn collect(&mut self, collector: &mut Collector, executor: &mut dyn Executor) -> Result<()> {
        let Samples { rollout, bonuses, regularizers, .. } = &mut self.samples;
        regularizers.begin_round(executor);
        if collector.statistics.need_samples() {
            rollout.warm_up(collector, executor, &mut self.action_random, regularizers)?;
        }
        if collector.prepare()? {
            rollout.memories.forget_all();
            rollout.conditions.forget_all();
            bonuses.forget_episodes();
            self.shaping.forget_episodes();
        }
        rollout.collect(collector, executor, &mut self.action_random, bonuses, regularizers)?;

        self.shaping.sign(&mut rollout.rewards);
        bonuses.clear();
        bonuses.assess(executor, &mut rollout.rewards)?;
        bonuses.learn(executor)?;
        bonuses.stage(executor);
        collector.timeline.lap(Phase::Bonus);

        self.shaping.observe(&rollout.rewards, &rollout.outcomes, rollout.shape.copies);
        self.shaping.normalize(&mut rollout.rewards);
        self.add_ons.iter_mut().for_each(|add_on| add_on.reward(executor, rollout));
        Ok(())
    }
}

impl Learner for OnPolicy {
    fn iterate(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<()> {
        self.collect(collector, executor)?;
        self.samples.digest(executor, &self.settings, &mut self.add_ons)?;
        collector.timeline.lap(Phase::Advantages);

        // Every copy may have spent a short rollout on restarting.
        if !self.samples.minibatches.all().is_empty() {
            self.update.improve(executor, &mut self.samples, clock)?;
            if let Some((measure, _)) = self.kl {
                executor.run(measure, Rows::Indices(self.samples.minibatches.all()));
            }
            for add_on in &mut self.add_ons {
                add_on.learn(executor, &self.samples.rollout, clock)?;
            }
            collector.timeline.lap(Phase::Update);

            if let Some(baseline) = &mut self.baseline {
                baseline.improve(executor, &mut self.samples, clock)?;
                collector.timeline.lap(Phase::Critic);
            }
        }
        collector.statistics.publish(executor);
        Ok(())
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.update.report(executor, metrics);
        if let Some(baseline) = &self.baseline {
            baseline.report(executor, metrics);
        }
        if let Some((_, kl)) = self.kl {
            metrics.set("train/kl", executor.scalar(kl));
        }
        metrics.set("train/std", self.actions.mean_std(executor).unwrap_or(f64::NAN));
        metrics.set("train/explained_variance", self.samples.explained_variance());
        self.samples.bonuses.report(metrics);
        self.add_ons.iter().for_each(|add_on| add_on.report(executor, metrics));
    }

    fn histograms(&self) -> Vec<Histogram> {
        let Samples { rollout, advantages, returns, minibatches, .. } = &self.samples;
        let columns = [
            ("rollout/rewards", &rollout.rewards),
            ("rollout/values", &rollout.values),
            ("rollout/advantages", &advantages.raw),
            ("rollout/returns", returns),
        ];
        let histogram = |(name, values): (&str, &Vec<f32>)| {
            Histogram::of(name, valid(minibatches.all()).map(|row| values[row]))
        };
        columns.into_iter().filter_map(histogram).chain(self.samples.bonuses.histograms()).collect()
    }

    fn host_bytes(&self) -> u128 {
        // A reward, an outcome, two values, an advantage, a return and three places in an order.
        33 * self.samples.rollout.shape.rows() as u128 + self.samples.bonuses.host_bytes()
    }

    fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_stream("action_stream", &self.action_random);
        state.put_stream("minibatch_stream", &self.samples.minibatches.random);
        state.put_child("memories", self.samples.rollout.memories.save());
        state.put_child("conditions", self.samples.rollout.conditions.save());
        state.put_child("regularizers", self.samples.regularizers.save());
        state.put_child("bonuses", self.samples.bonuses.save());
        self.add_ons.iter().for_each(|add_on| add_on.save_stream(&mut state));
        self.shaping.save(&mut state);
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.samples.rollout.memories.restore(&state.child("memories"))?;
        self.samples.rollout.conditions.restore(&state.child("conditions"))?;
        self.samples.bonuses.restore(&state.child("bonuses"))?;
        self.shaping.restore(state)
    }

    fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.samples.rollout.conditions.restore_stream(&state.child("conditions"))?;
        self.samples.regularizers.restore_streams(&state.child("regularizers"))?;
        self.samples.bonuses.restore_streams(&state.child("bonuses"))?;
        self.add_ons.iter_mut().try_for_each(|add_on| add_on.restore_stream(state))?;
        state.fill_stream("action_stream", &mut self.action_random)?;
        state.fill_stream("minibatch_stream", &mut self.samples.minibatches.random)
    }
}
