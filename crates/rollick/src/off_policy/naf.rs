//! Q-learning with normalised advantage functions (Gu et al. 2016), whose best action is known in
//! closed form. A policy gradient on finished episodes can join it, or take its place.

mod actor_critic;

use rollick_graph::{Blueprint, Executor, Program, Tensor};
use rollick_state::{State, StateError};

pub use actor_critic::NafBaseline;

use super::Update;
use super::learner::{OffPolicy, networks};
use super::lesson::Lesson;
use super::settings::{LoopSettings, settings};
use super::target::Target;
use crate::Result;
use crate::config::{Config, Declared};
use crate::experience::{Replay, Stretch};
use crate::learning::{Averages, ScheduledOptimizer};
use crate::log::Metrics;
use crate::network::{
    Activation, Builder, Model, NafPolicy, NetworkDefaults, NoiseDefaults, NoiseKind,
    OffPolicyNetwork, PolicySpec, Quadratic,
};
use crate::settings::{Clock, check};
use actor_critic::ActorCriticUpdate;

settings! {
    /// NAF's settings.
    pub struct Naf {
        /// How it acts while it explores.
        policy: NafPolicy = NafPolicy::Deterministic,
        /// What scales the covariance of the Boltzmann policy.
        temperature: f64 = 0.1,
        /// Learn Q from replay.
        q_learning: bool = true,
        /// Follow the policy gradient of finished episodes. Needs a stochastic `policy`.
        actor_critic: bool = false,
        /// The episodes in each such update.
        actor_critic_episodes: usize = 1,
        /// The gradient steps in each such update.
        actor_critic_steps: usize = 1,
        /// What that update subtracts from each return.
        baseline: NafBaseline = NafBaseline::Head,
    }
    common {
        gradient_steps: 5,
        batch_size: 128,
        tau: 1e-3,
    }
}

impl Naf {
    pub(crate) fn validate(&self, config: &Config) -> Result<()> {
        self.common().validate()?;
        let default = Self::default();
        check::within("algo.temperature", self.temperature, 1e-12..=1e12)?;
        check::that(
            self.policy == NafPolicy::Boltzmann || self.temperature == default.temperature,
            "algo.temperature",
            "has no effect unless algo.policy is \"boltzmann\"",
        )?;

        let of_q_learning = [
            ("algo.train_freq", self.train_freq != default.train_freq),
            ("algo.gradient_steps", self.gradient_steps != default.gradient_steps),
            ("algo.batch_size", self.batch_size != default.batch_size),
            ("algo.tau", self.tau != default.tau),
            ("algo.n_steps", self.n_steps != default.n_steps),
            ("algo.prioritized", self.prioritized),
            ("regularizer", !config.regularizer.is_unset()),
        ];
        if !self.q_learning {
            check::unused(&of_q_learning, "when algo.q_learning is false")?;
        }
        actor_critic::validate(self, config)
    }

    pub(crate) fn demands(&self) -> NetworkDefaults {
        let has_baseline = self.actor_critic && self.baseline == NafBaseline::Head;
        let model = Model::Quadratic {
            policy: self.policy,
            temperature: self.temperature,
            has_baseline,
            learns_q: self.q_learning,
        };
        let kind =
            if self.policy == NafPolicy::Deterministic { NoiseKind::Ou } else { NoiseKind::Off };
        NetworkDefaults {
            hidden: &[200, 200],
            activation: Activation::Relu,
            // Noise would be missing from the policy gradient's log π.
            noise: (!self.actor_critic).then_some(NoiseDefaults { kind, decay: 1.0 }),
            ..NetworkDefaults::of(model)
        }
    }

    pub(crate) fn declare(
        &self,
        config: &Config,
        spec: &PolicySpec,
        builder: &mut Builder<'_>,
    ) -> Result<Declared> {
        let [network, target] = networks::<Quadratic>(builder, spec)?;
        let settings = LoopSettings { samples_replay: self.q_learning, ..self.common() };
        OffPolicy::declare(settings, config, network, builder, |blueprint, network, lesson| {
            NafUpdate::declare(self, network, &target, blueprint, lesson)
        })
    }
}

struct NafUpdate {
    bootstrap: Program,
    gradient: Program,
    descent: ScheduledOptimizer,
    averages: Averages,
    target: Target,
    actor_critic: Option<ActorCriticUpdate>,
}

impl NafUpdate {
    fn declare(
        config: &Naf,
        network: &Quadratic,
        target: &Quadratic,
        blueprint: &mut Blueprint,
        lesson: &Lesson,
    ) -> Self {
        let actor = network.actor();
        let descent = config.common().descent(blueprint, "optimizer", actor.weights, None);
        let mut averages = Averages::declare(blueprint);

        let bootstrap = lesson.bootstrap(blueprint, actor, |next| target.parabola(next).value);
        let gradient = lesson.program(blueprint, actor, |outputs, now| {
            let parabola = network.parabola(now);
            let q = parabola.action_value(lesson.actions().clamp(-1.0, 1.0));
            let loss = lesson.regression(outputs, &[q], Tensor::square);
            let penalties = lesson.penalties(network);
            outputs.gradients(descent.optimizer, penalties.added_to(loss));

            let mut statistics = vec![
                ("train/loss", loss),
                ("train/value", parabola.value.batch_mean()),
                ("train/precision", parabola.precision().batch_mean()),
            ];
            if actor.has_density && !config.actor_critic {
                statistics.push(("train/std", parabola.deviation().batch_mean()));
            }
            statistics.extend(penalties.statistics());
            averages.track(outputs, &statistics);
        });

        let actor_critic = config
            .actor_critic
            .then(|| ActorCriticUpdate::declare(config, network, target, blueprint));
        let target = Target::new(target.weights, actor.weights, config.tau);
        Self { bootstrap, gradient, descent, averages, target, actor_critic }
    }
}

impl Update for NafUpdate {
    fn learn(
        &mut self,
        executor: &mut dyn Executor,
        lesson: &mut Lesson,
        clock: &Clock,
    ) -> Result<()> {
        lesson.aim(executor, self.bootstrap);
        lesson.run(executor, self.gradient);
        self.descent.step(executor, clock)?;
        self.target.follow(executor);
        Ok(())
    }

    fn learns_from_episodes(&self) -> bool {
        self.actor_critic.is_some()
    }

    fn episode_ended(
        &mut self,
        executor: &mut dyn Executor,
        episode: Stretch,
        replay: &Replay,
        clock: &Clock,
    ) -> Result<()> {
        let learn = |update: &mut ActorCriticUpdate| {
            update.learn(executor, episode, replay, self.target, clock)
        };
        self.actor_critic.as_mut().map_or(Ok(()), learn)
    }

    fn clear(&mut self, executor: &mut dyn Executor) {
        self.averages.clear(executor);
        self.descent.clear();
        self.actor_critic.iter().for_each(|update| update.averages.clear(executor));
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.report(executor, metrics);
        self.descent.report(metrics);
        self.actor_critic.iter().for_each(|update| update.averages.report(executor, metrics));
    }

    fn save(&self) -> State<'_> {
        self.actor_critic.as_ref().map(ActorCriticUpdate::save).unwrap_or_default()
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.actor_critic.as_mut().map_or(Ok(()), |update| update.restore(state))
    }
}
