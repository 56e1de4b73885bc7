//! Running the update that an algorithm has declared.

use rollick_graph::{Blueprint, Executor, Variable};
use rollick_state::{Random, State, StateError, stream};

use super::batch::BatchColumns;
use super::bootstrap::Bootstrap;
use super::episodes::EpisodeStep;
use super::step::{GradientStep, Tracer, target};
use crate::Result;
use crate::algorithm::EpsilonGreedy;
use crate::algorithm::off_policy::{Every, Networks, OffPolicySettings, TargetNetwork, Update};
use crate::experience::{Replay, Stretch};
use crate::log::Metrics;
use crate::network::Actor;
use crate::regularizer::Regularizers;
use crate::settings::{Clock, check};
use crate::train::Plan;
use crate::train::terms::Terms;

pub struct Updater {
    /// The minibatches that have been learned from.
    pub gradient_steps: u64,
    /// Whether any step on samples of replay is enabled.
    pub samples_replay: bool,
    pub regularizers: Regularizers,
    pub terms: Terms,
    /// For the noise of an update.
    pub random: Random,
    /// The online one and the target.
    actors: [Actor; 2],
    bootstrap: Option<Bootstrap>,
    steps: Vec<GradientStep>,
    episodes: Option<EpisodeStep>,
    targets: TargetNetworks,
    epsilon: Option<(EpsilonGreedy, Variable)>,
}

struct TargetNetworks {
    all: Vec<TargetNetwork>,
    tau: f64,
    /// How often they have moved, if they go by the environment's steps.
    updates: Option<Variable>,
}

impl Updater {
    pub fn declare(
        blueprint: &mut Blueprint,
        update: &Update<'_>,
        settings: &OffPolicySettings,
        networks @ Networks { online, .. }: Networks<'_>,
        (batch, bootstrap): (&mut BatchColumns, Option<Bootstrap>),
        (mut regularizers, terms): (Regularizers, Terms),
        Plan { context, optimizer, .. }: Plan<'_>,
    ) -> Result<Self> {
        check::that(update.periods().all(|period| period > 0), "algo", "declares a period of 0")?;
        let problem = "declares ε-greedy exploration, which needs a Q network";
        check::that(update.epsilon.is_none() || online.actor().epsilon.is_some(), "algo", problem)?;

        let targets = || [target(batch, bootstrap.as_ref(), update)];
        regularizers.attach(blueprint, &|| batch.inputs.read(), &targets);
        let tracer = Tracer {
            update,
            settings,
            optimizer,
            network: online,
            batch,
            bootstrap: bootstrap.as_ref(),
            regularizers: &regularizers,
            terms: &terms,
        };
        let problem = "has no step on the actor, to which [losses] could be added";
        check::that(
            tracer.policy_part().is_some() || terms.iter().next().is_none(),
            "algo",
            problem,
        )?;
        let steps =
            (0..update.steps.len()).map(|index| GradientStep::declare(blueprint, tracer, index));
        let steps: Vec<_> = steps.collect();
        check::that(
            !settings.prioritized || steps.iter().any(|step| step.stores_errors),
            "algo.prioritized",
            "has no effect unless one of the algorithm's losses is a td_loss",
        )?;

        let episodes = update
            .episodes
            .as_ref()
            .map(|(episodes, loss)| EpisodeStep::declare(blueprint, *episodes, loss, tracer));
        let programs = steps.iter().map(|step| step.program);
        for program in programs.chain(bootstrap.as_ref().map(|own| own.program)) {
            batch.note_reads(blueprint, program);
        }
        Ok(Self {
            gradient_steps: 0,
            samples_replay: update.parts().any(|part| part.is_enabled),
            random: stream(context.seed, "updates"),
            actors: [online, networks.target].map(|network| network.actor().clone()),
            targets: TargetNetworks::declare(blueprint, &update.target_networks, settings.tau),
            epsilon: update.epsilon.zip(online.actor().epsilon),
            regularizers,
            terms,
            bootstrap,
            steps,
            episodes,
        })
    }

    /// Learns from the minibatch that has been sampled.
    pub fn learn(
        &mut self,
        executor: &mut dyn Executor,
        batch: &mut BatchColumns,
        clock: &Clock,
    ) -> Result<()> {
        self.gradient_steps += 1;
        self.actors.iter().for_each(|actor| actor.draw_factors(executor, &mut self.random));
        batch.load(executor, &mut self.random);
        self.bootstrap.iter_mut().for_each(|own| own.run(executor, &batch.minibatch));
        self.regularizers.begin_round(executor);
        self.regularizers.before_learning(executor, &batch.minibatch.rows);
        self.terms.set_progress(executor, clock);
        self.terms.draw_noise(executor, batch.minibatch.rows.len());

        for step in &mut self.steps {
            step.take(executor, batch, self.gradient_steps, clock)?;
        }
        let number = self.gradient_steps;
        self.targets.follow(
            executor,
            |every| matches!(every, Every::GradientSteps(n) if number.is_multiple_of(n)),
        );
        Ok(())
    }

    /// Follows each step of the copies, with the run's steps before it and after it.
    pub fn after_step(
        &self,
        executor: &mut dyn Executor,
        [before, after]: [u64; 2],
        clock: &Clock,
    ) {
        if let Some((schedule, epsilon)) = self.epsilon {
            executor.write(epsilon, &[schedule.at(clock.remaining) as f32]);
        }
        if let Some(progress) = self.actors[0].progress {
            executor.write(progress, &[1.0 - clock.remaining as f32]);
        }
        self.targets.follow(
            executor,
            |every| matches!(every, Every::EnvSteps(n) if after / n > before / n),
        );
    }

    pub fn learns_from_episodes(&self) -> bool {
        self.episodes.is_some()
    }

    /// Follows an episode, with as much of it as was played after the warm-up.
    pub fn after_episode(
        &mut self,
        executor: &mut dyn Executor,
        episode: Stretch,
        replay: &Replay,
        clock: &Clock,
    ) -> Result<()> {
        let Some(step) = &mut self.episodes else { return Ok(()) };
        step.take(executor, episode, replay, clock, |executor| {
            self.targets.follow(executor, |_| true)
        })
    }

    /// Forgets the statistics gathered so far.
    pub fn clear(&mut self, executor: &mut dyn Executor) {
        self.steps.iter_mut().for_each(|step| step.clear(executor));
        self.episodes.iter().for_each(|step| step.averages.clear(executor));
        self.terms.clear(executor);
    }

    pub fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.steps.iter().for_each(|step| step.report(executor, metrics));
        self.episodes.iter().for_each(|step| step.averages.report(executor, metrics));
        self.terms.report(executor, metrics);
        if let Some((_, epsilon)) = self.epsilon {
            metrics.set("rollout/exploration_rate", executor.scalar(epsilon));
        }
        if let Some(updates) = self.targets.updates {
            metrics.set("train/target_updates", executor.scalar(updates));
        }
    }

    /// The episodes that wait for an update.
    pub fn save_episodes(&self) -> State<'_> {
        self.episodes.as_ref().map(EpisodeStep::save).unwrap_or_default()
    }

    pub fn restore_episodes(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.episodes.as_mut().map_or(Ok(()), |step| step.restore(state))
    }
}

impl TargetNetworks {
    fn declare(blueprint: &mut Blueprint, all: &[TargetNetwork], tau: f64) -> Self {
        let updates =
            all.iter().any(|target| matches!(target.every, Every::EnvSteps(_))).then(|| {
                // Checkpoints have the count under DQN's name.
                let group = blueprint.group("dqn");
                blueprint.variable(group, "target_updates", &[])
            });
        Self { all: all.to_vec(), tau, updates }
    }

    /// θ′ ← θ′ + τ (θ − θ′), for each one that is due.
    fn follow(&self, executor: &mut dyn Executor, is_due: impl Fn(Every) -> bool) {
        for target in self.all.iter().filter(|target| is_due(target.every)) {
            executor.blend(target.weights, target.online, target.tau.unwrap_or(self.tau) as f32);
            if let Some(updates) = self.updates {
                executor.write(updates, &[executor.scalar(updates) + 1.0]);
            }
        }
    }
}
