//! On-policy training, whatever the algorithm.

use rollick_graph::{Executor, Program, Rows, Variable};
use rollick_state::{Random, State, StateError, stream};

use super::add_on::AddOn;
use super::add_ons::AddOnConfig;
use super::gradient::GradientUpdate;
use super::losses::Tracer;
use super::samples::{Coefficient, Samples};
use super::trust_region::TrustRegionUpdate;
use super::{Update, baseline};
use crate::Result;
use crate::algorithm::EpsilonGreedy;
use crate::algorithm::on_policy::{OnPolicyAlgorithm, OnPolicySettings, PolicyUpdate};
use crate::experience::{Collector, RewardShaping};
use crate::learning::{OptimizerConfig, valid};
use crate::log::{Histogram, Metrics, Phase};
use crate::network::{Actions, ActorCritic, Builder};
use crate::settings::{Clock, Schedule};
use crate::train::{Learner, Plan, UpdateStage};

pub struct OnPolicy {
    settings: OnPolicySettings,
    scheduled: Vec<Scheduled>,
    epsilon: Option<(EpsilonGreedy, Variable)>,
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

/// A setting that changes over the run, and that the losses read.
struct Scheduled {
    key: String,
    metric: String,
    schedule: Schedule,
    variable: Variable,
}

impl OnPolicy {
    pub fn declare(
        algorithm: &dyn OnPolicyAlgorithm,
        plan: Plan<'_>,
        add_ons: AddOnConfig<'_>,
        builder: &mut Builder<'_>,
    ) -> Result<Self> {
        let (mut settings, mut optimization) = (algorithm.settings(), algorithm.optimization());
        settings.log_kl |= add_ons.needs_kl();
        let (seed, regularizers) = (plan.context.seed, add_ons.regularizers());

        let network = &ActorCritic::declare(builder, plan.spec, plan.preprocessor.clone())?;
        let samples =
            Samples::declare(builder, network, (&settings, &optimization), plan, regularizers)?;
        let add_ons = add_ons.declare(builder, network, &samples, settings.gamma, seed)?;

        let blueprint = &mut *builder.blueprint;
        let variables =
            optimization.schedules.iter().map(|&(name, _)| (name, blueprint.scratch(&[])));
        let mut variables: Vec<_> = variables.collect();
        if let Coefficient::Scheduled(variable) = samples.ent_coef {
            variables.push(("ent_coef", variable));
            optimization = optimization.schedule("ent_coef", &settings.ent_coef);
        }
        let optimizer = plan.optimizer;
        let tracer =
            Tracer { algorithm, optimizer, network, samples: &samples, scheduled: &variables };

        let baseline = baseline::declare(blueprint, tracer, optimization.critic.as_ref());
        let update: Box<dyn Update> = match optimization.policy {
            PolicyUpdate::Gradient { rule, learning_rate, epochs } => {
                let rule = OptimizerConfig::or(optimizer, rule);
                let (optimizer, trains_critic) = ((rule, &learning_rate), baseline.is_none());
                Box::new(GradientUpdate::declare(
                    blueprint,
                    tracer,
                    optimizer,
                    epochs,
                    trains_critic,
                ))
            }
            PolicyUpdate::NaturalGradient(region) => {
                Box::new(TrustRegionUpdate::declare(blueprint, tracer, region))
            }
        };
        let kl = settings.log_kl.then(|| {
            let kl = blueprint.scratch(&[]);
            let measure = tracer.program(blueprint, usize::MAX, |outputs, traced| {
                outputs.assign(kl, tracer.kl(&traced.acted));
            });
            (measure, kl)
        });

        let scheduled = optimization.schedules.into_iter().zip(variables);
        let scheduled = scheduled.map(|((name, schedule), (_, variable))| Scheduled {
            key: format!("algo.{name}"),
            metric: format!("train/{name}"),
            schedule,
            variable,
        });
        Ok(Self {
            scheduled: scheduled.collect(),
            epsilon: optimization.epsilon.zip(network.valuation.epsilon()),
            shaping: RewardShaping::new(plan.context.env, settings.gamma),
            action_random: stream(seed, "actions"),
            actions: network.actions.clone(),
            settings,
            samples,
            update,
            baseline,
            add_ons,
            kl,
        })
    }

    fn begin(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &Clock,
    ) -> Result<()> {
        if self.samples.entropy.is_reward() {
            self.read_schedules(executor, clock)?;
        }
        if let Some((schedule, epsilon)) = self.epsilon {
            executor.write(epsilon, &[schedule.at(clock.remaining) as f32]);
        }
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
        rollout.begin();
        Ok(())
    }

    fn step(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
    ) -> Result<UpdateStage> {
        let Samples { rollout, bonuses, .. } = &mut self.samples;
        bonuses.before_step(collector.observations(), rollout.env_actions());
        let step = collector.advance(rollout.env_actions())?;
        bonuses.after_step(step);
        rollout.record(executor, step);
        if !rollout.is_full() {
            return Ok(UpdateStage::Act);
        }

        rollout.finish(executor, collector.observations());
        collector.timeline.lap(Phase::Act);
        Ok(UpdateStage::Learn)
    }

    /// Turns the environment's rewards into those to learn from.
    fn reward(&mut self, collector: &mut Collector, executor: &mut dyn Executor) -> Result<()> {
        let Samples { rollout, bonuses, .. } = &mut self.samples;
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

    fn read_schedules(&self, executor: &mut dyn Executor, clock: &Clock) -> Result<()> {
        for Scheduled { key, schedule, variable, .. } in &self.scheduled {
            executor.write(*variable, &[clock.read(key, schedule)? as f32]);
        }
        Ok(())
    }

    fn learn(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &Clock,
    ) -> Result<()> {
        self.reward(collector, executor)?;
        self.samples.estimate_advantages(executor, &self.settings, &mut self.add_ons)?;
        collector.timeline.lap(Phase::Advantages);

        // Every copy may have spent a short rollout on restarting.
        if !self.samples.minibatches.all().is_empty() {
            self.samples.terms.clear(executor);
            let improved = self.improve(collector, executor, clock);
            self.samples.terms.conclude(executor, improved)?;
        }
        collector.statistics.publish(executor);
        Ok(())
    }

    fn improve(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &Clock,
    ) -> Result<()> {
        self.read_schedules(executor, clock)?;
        self.samples.terms.set_progress(executor, clock);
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
        Ok(())
    }
}

impl Learner for OnPolicy {
    fn advance(
        &mut self,
        stage: UpdateStage,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<UpdateStage> {
        match stage {
            UpdateStage::Begin => self.begin(collector, executor, clock).map(|()| UpdateStage::Act),
            UpdateStage::Act => {
                let Samples { rollout, regularizers, .. } = &mut self.samples;
                regularizers.before_acting(executor, rollout.shape.copies);
                rollout.act(executor, collector.observations(), &mut self.action_random);
                collector.timeline.lap(Phase::Act);
                Ok(UpdateStage::Step)
            }
            UpdateStage::Step => self.step(collector, executor),
            UpdateStage::Learn => self.learn(collector, executor, clock).map(|()| UpdateStage::End),
            UpdateStage::End => unreachable!("the run ends an update"),
        }
    }

    fn actions(&self) -> &[f32] {
        self.samples.rollout.env_actions()
    }

    fn raw_actions(&self, executor: &dyn Executor) -> Vec<f32> {
        self.samples.rollout.raw_actions(executor)
    }

    fn reward_shaping(&mut self) -> Option<&mut RewardShaping> {
        Some(&mut self.shaping)
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.update.report(executor, metrics);
        self.scheduled
            .iter()
            .for_each(|each| metrics.set(&each.metric, executor.scalar(each.variable)));
        if let Some(baseline) = &self.baseline {
            baseline.report(executor, metrics);
        }
        if let Some((_, kl)) = self.kl {
            metrics.set("train/kl", executor.scalar(kl));
        }
        if let Some((_, epsilon)) = self.epsilon {
            metrics.set("rollout/exploration_rate", executor.scalar(epsilon));
        }
        metrics.set("train/std", self.actions.mean_std(executor).unwrap_or(f64::NAN));
        metrics.set("train/explained_variance", self.samples.explained_variance());
        self.samples.terms.report(executor, metrics);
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
        self.samples.terms.save_stream(&mut state);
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
        self.samples.terms.restore_stream(state)?;
        state.fill_stream("action_stream", &mut self.action_random)?;
        state.fill_stream("minibatch_stream", &mut self.samples.minibatches.random)
    }
}
