//! The deep deterministic policy gradient (Lillicrap et al. 2016), with Stable-Baselines3's
//! settings. TD3 and RDPG are the same update with other options.

use rollick_graph::{Blueprint, Executor, Program, Tensor};

use super::Update;
use super::learner::{OffPolicy, networks};
use super::lesson::Lesson;
use super::settings::{LoopSettings, OwnRates, settings};
use super::target::Target;
use crate::Result;
use crate::config::{Config, Declared};
use crate::learning::{Averages, ScheduledOptimizer};
use crate::log::Metrics;
use crate::network::{
    Activation, ActorAndCritics, Builder, Model, NetworkDefaults, NoiseDefaults, NoiseKind,
    OffPolicyNetwork, PolicySpec,
};
use crate::settings::{Clock, Schedule};

settings! {
    /// DDPG's settings.
    pub struct Ddpg {
        /// The actor's step size, in place of `learning_rate`.
        actor_learning_rate: Option<Schedule> = None,
        /// The critic's step size, in place of `learning_rate`.
        critic_learning_rate: Option<Schedule> = None,
    }
    common {}
}

impl Ddpg {
    pub(crate) fn validate(&self, _: &Config) -> Result<()> {
        self.method().validate()
    }

    pub(crate) fn demands(&self) -> NetworkDefaults {
        demands(false)
    }

    pub(crate) fn declare(
        &self,
        config: &Config,
        spec: &PolicySpec,
        builder: &mut Builder<'_>,
    ) -> Result<Declared> {
        self.method().declare(config, spec, builder)
    }

    fn method(&self) -> Deterministic<'_> {
        let rates =
            OwnRates { actor: &self.actor_learning_rate, critic: &self.critic_learning_rate };
        Deterministic { settings: self.common(), rates, policy_delay: 1, smoothing: None }
    }
}

pub fn demands(twin: bool) -> NetworkDefaults {
    NetworkDefaults {
        hidden: &[400, 300],
        keeps_hidden_after_cnn: true,
        activation: Activation::Relu,
        noise: Some(NoiseDefaults { kind: NoiseKind::Gaussian, decay: 1.0 }),
        ..NetworkDefaults::of(Model::Deterministic { twin })
    }
}

/// A deterministic policy gradient.
pub struct Deterministic<'a> {
    pub settings: LoopSettings,
    pub rates: OwnRates<'a>,
    /// The critic's steps for each step of the actor and the targets.
    pub policy_delay: u64,
    /// The deviation and the limit of the noise on a target's action.
    pub smoothing: Option<[f64; 2]>,
}

impl Deterministic<'_> {
    pub fn validate(&self) -> Result<()> {
        self.settings.validate()?;
        self.rates.validate(self.settings.learning_rate != LoopSettings::default().learning_rate)
    }

    pub fn declare(
        &self,
        config: &Config,
        spec: &PolicySpec,
        builder: &mut Builder<'_>,
    ) -> Result<Declared> {
        let [network, target] = networks::<ActorAndCritics>(builder, spec)?;
        OffPolicy::declare(
            self.settings.clone(),
            config,
            network,
            builder,
            |blueprint, network, lesson| {
                DdpgUpdate::declare(self, network, &target, blueprint, lesson)
            },
        )
    }
}

struct DdpgUpdate {
    policy_delay: u64,
    is_smoothed: bool,
    bootstrap: Program,
    critic_gradient: Program,
    actor_gradient: Program,
    critic: ScheduledOptimizer,
    actor: ScheduledOptimizer,
    averages: [Averages; 2],
    targets: [Target; 2],
}

impl DdpgUpdate {
    fn declare(
        method: &Deterministic<'_>,
        network: &ActorAndCritics,
        target: &ActorAndCritics,
        blueprint: &mut Blueprint,
        lesson: &Lesson,
    ) -> Self {
        let (Deterministic { settings, rates, .. }, actor) = (method, network.actor());
        let critic = settings.descent(
            blueprint,
            "critic_optimizer",
            network.critic_weights,
            rates.of_critic(),
        );
        let actor = settings.descent(blueprint, "optimizer", actor.weights, rates.of_actor());
        let [mut critic_averages, mut actor_averages] =
            [(); 2].map(|()| Averages::declare(blueprint));

        let bootstrap = lesson.bootstrap(blueprint, network.actor(), |next| {
            let mut action = target.greedy(next);
            if let Some([deviation, limit]) = method.smoothing.map(|pair| pair.map(|x| x as f32)) {
                action =
                    (action + (deviation * lesson.normal()).clamp(-limit, limit)).clamp(-1.0, 1.0);
            }
            target.min_q(next, action)
        });
        let critic_gradient = lesson.program(blueprint, network.actor(), |outputs, now| {
            let q = network.q_values(now, lesson.actions());
            let loss = lesson.regression(outputs, &q, Tensor::square);
            outputs.gradients(critic.optimizer, lesson.penalties(network).added_to(loss));
            critic_averages
                .track(outputs, &[("train/critic_loss", loss), ("train/q", q[0].batch_mean())]);
        });
        let actor_gradient = lesson.program(blueprint, network.actor(), |outputs, now| {
            let action = network.greedy(now);
            let loss = -network.q_values(now, action)[0].batch_mean();
            let penalties = lesson.penalties(network);
            outputs.gradients(actor.optimizer, penalties.added_to(loss));
            let statistics = penalties.statistics().chain([("train/actor_loss", loss)]);
            actor_averages.track(outputs, &Vec::from_iter(statistics));
        });

        Self {
            policy_delay: method.policy_delay,
            is_smoothed: method.smoothing.is_some(),
            bootstrap,
            critic_gradient,
            actor_gradient,
            critic,
            actor,
            averages: [critic_averages, actor_averages],
            targets: [
                Target::new(target.critic_weights, network.critic_weights, settings.tau),
                Target::new(target.actor().weights, network.actor_weights, settings.tau),
            ],
        }
    }
}

impl Update for DdpgUpdate {
    fn learn(
        &mut self,
        executor: &mut dyn Executor,
        lesson: &mut Lesson,
        clock: &Clock,
    ) -> Result<()> {
        if self.is_smoothed {
            lesson.draw_normal(executor);
        }
        lesson.aim(executor, self.bootstrap);
        lesson.run(executor, self.critic_gradient);
        self.critic.step(executor, clock)?;

        if lesson.number.is_multiple_of(self.policy_delay) {
            lesson.run(executor, self.actor_gradient);
            self.actor.step(executor, clock)?;
            self.targets.iter().for_each(|target| target.follow(executor));
        }
        Ok(())
    }

    fn clear(&mut self, executor: &mut dyn Executor) {
        self.averages.iter().for_each(|averages| averages.clear(executor));
        [&mut self.actor, &mut self.critic].into_iter().for_each(ScheduledOptimizer::clear);
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.iter().for_each(|averages| averages.report(executor, metrics));
        self.actor.report(metrics);
        metrics.set("train/critic_learning_rate", self.critic.learning_rate);
    }
}
