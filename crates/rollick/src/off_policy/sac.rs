//! The soft actor-critic (Haarnoja et al. 2018), with Stable-Baselines3's settings.

use rollick_graph::{Blueprint, Executor, Program, Tensor, Variable};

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
use crate::settings::{Clock, Schedule, Tuned, check};

settings! {
    /// SAC's settings.
    pub struct Sac {
        /// The actor's step size, in place of `learning_rate`.
        actor_learning_rate: Option<Schedule> = None,
        /// The critics' step size, in place of `learning_rate`.
        critic_learning_rate: Option<Schedule> = None,
        /// The weight of the entropy: a number, `"auto"` to learn it from 1, or such as `"auto_0.1"`.
        ent_coef: Tuned = Tuned::Auto(None),
        /// The entropy that a learned weight aims for; `"auto"` is minus the number of actions.
        target_entropy: Tuned = Tuned::Auto(None),
        /// Gradient steps between updates of the target critics.
        target_update_interval: u64 = 1,
        /// Explore with smooth, state-dependent noise (gSDE).
        use_sde: bool = false,
        /// Steps between draws of that noise; -1 draws it only as an episode starts.
        sde_sample_freq: i64 = -1,
    }
    common {
        learning_rate: Schedule::Constant(3e-4),
    }
}

impl Sac {
    pub(crate) fn validate(&self, config: &Config) -> Result<()> {
        self.common().validate()?;
        let is_fixed = matches!(self.ent_coef, Tuned::Fixed(_));
        self.rates().validate(is_fixed && self.learning_rate != Self::default().learning_rate)?;
        check::count("algo.target_update_interval", self.target_update_interval)?;
        check::sde_period(self.use_sde, self.sde_sample_freq)?;
        check::that(
            config.noise.kind != Some(NoiseKind::Adaptive) || !self.use_sde,
            "noise.kind",
            "cannot be \"adaptive\" with algo.use_sde, which is noise on the weights already",
        )?;

        match self.ent_coef {
            Tuned::Fixed(weight) => check::non_negative("algo.ent_coef", weight)?,
            Tuned::Auto(start) => {
                check::within("algo.ent_coef", start.unwrap_or(1.0), 1e-20..=1e20)?
            }
        }
        match self.target_entropy {
            Tuned::Auto(start) => {
                check::that(start.is_none(), "algo.target_entropy", "must be a number or \"auto\"")
            }
            Tuned::Fixed(entropy) => {
                check::finite("algo.target_entropy", entropy)?;
                check::that(
                    !is_fixed,
                    "algo.target_entropy",
                    "has no effect when algo.ent_coef is a number",
                )
            }
        }
    }

    pub(crate) fn demands(&self) -> NetworkDefaults {
        NetworkDefaults {
            hidden: &[256, 256],
            keeps_hidden_after_cnn: true,
            activation: Activation::Relu,
            noise: Some(NoiseDefaults { kind: NoiseKind::Off, decay: 1.0 }),
            ..NetworkDefaults::of(Model::Squashed { use_sde: self.use_sde })
        }
    }

    pub(crate) fn declare(
        &self,
        config: &Config,
        spec: &PolicySpec,
        builder: &mut Builder<'_>,
    ) -> Result<Declared> {
        let [network, target] = networks::<ActorAndCritics>(builder, spec)?;
        let noise_period =
            if self.use_sde { self.sde_sample_freq.try_into().ok() } else { Some(1) };
        let settings = LoopSettings { noise_period, ..self.common() };
        OffPolicy::declare(settings, config, network, builder, |blueprint, network, lesson| {
            SacUpdate::declare(self, network, &target, blueprint, lesson)
        })
    }

    fn rates(&self) -> OwnRates<'_> {
        OwnRates { actor: &self.actor_learning_rate, critic: &self.critic_learning_rate }
    }

    /// α, given how far its logarithm has moved from the start.
    fn alpha(&self, log_change: Variable) -> Tensor {
        match self.ent_coef {
            Tuned::Fixed(alpha) => (alpha as f32).into(),
            Tuned::Auto(start) => start.unwrap_or(1.0) as f32 * log_change.read().exp(),
        }
    }
}

struct SacUpdate {
    config: Sac,
    bootstrap: Program,
    critic_gradient: Program,
    /// Gives α its gradient too.
    actor_gradient: Program,
    critic: ScheduledOptimizer,
    actor: ScheduledOptimizer,
    alpha: ScheduledOptimizer,
    averages: [Averages; 2],
    target: Target,
}

impl SacUpdate {
    fn declare(
        config: &Sac,
        network: &ActorAndCritics,
        target: &ActorAndCritics,
        blueprint: &mut Blueprint,
        lesson: &Lesson,
    ) -> Self {
        let (settings, rates, actor) = (config.common(), config.rates(), network.actor());
        let temperature = blueprint.group("sac");
        let log_change = blueprint.variable(temperature, "log_alpha_change", &[]);
        let critic = settings.descent(
            blueprint,
            "critic_optimizer",
            network.critic_weights,
            rates.of_critic(),
        );
        let actor = settings.descent(blueprint, "optimizer", actor.weights, rates.of_actor());
        let alpha = settings.descent(blueprint, "alpha_optimizer", temperature, None);
        let mut averages = [(); 2].map(|()| Averages::declare(blueprint));

        let bootstrap = lesson.bootstrap(blueprint, network.actor(), |next| {
            let (action, log_prob) = network.sample(next, lesson.normal());
            target.min_q(next, action) - config.alpha(log_change) * log_prob
        });
        let critic_gradient = lesson.program(blueprint, network.actor(), |outputs, now| {
            let q = network.q_values(now, lesson.actions());
            let loss = 0.5 * lesson.regression(outputs, &q, Tensor::square);
            outputs.gradients(critic.optimizer, lesson.penalties(network).added_to(loss));
            averages[0]
                .track(outputs, &[("train/critic_loss", loss), ("train/q", q[0].batch_mean())]);
        });
        let actor_gradient = lesson.program(blueprint, network.actor(), |outputs, now| {
            let (action, log_prob) = network.sample(now, lesson.normal());
            let weight = config.alpha(log_change);
            let loss = (weight * log_prob - network.min_q(now, action)).batch_mean();
            let penalties = lesson.penalties(network);
            outputs.gradients(actor.optimizer, penalties.added_to(loss));

            let entropy = -log_prob.batch_mean();
            let wanted = match config.target_entropy {
                Tuned::Fixed(entropy) => entropy as f32,
                Tuned::Auto(_) => -(network.action_size() as f32),
            };
            outputs.gradients(alpha.optimizer, log_change.read() * (entropy - wanted));
            let statistics = [
                ("train/actor_loss", loss),
                ("train/entropy", entropy),
                ("train/ent_coef", weight),
            ];
            averages[1].track(outputs, &Vec::from_iter(penalties.statistics().chain(statistics)));
        });

        let target = Target::new(target.critic_weights, network.critic_weights, config.tau);
        Self {
            config: config.clone(),
            bootstrap,
            critic_gradient,
            actor_gradient,
            critic,
            actor,
            alpha,
            averages,
            target,
        }
    }
}

impl Update for SacUpdate {
    fn learn(
        &mut self,
        executor: &mut dyn Executor,
        lesson: &mut Lesson,
        clock: &Clock,
    ) -> Result<()> {
        lesson.draw_normal(executor);
        lesson.aim(executor, self.bootstrap);
        lesson.run(executor, self.critic_gradient);
        self.critic.step(executor, clock)?;

        lesson.run(executor, self.actor_gradient);
        self.actor.step(executor, clock)?;
        if let Tuned::Auto(_) = self.config.ent_coef {
            self.alpha.step(executor, clock)?;
        }

        if lesson.number.is_multiple_of(self.config.target_update_interval) {
            self.target.follow(executor);
        }
        Ok(())
    }

    fn clear(&mut self, executor: &mut dyn Executor) {
        self.averages.iter().for_each(|averages| averages.clear(executor));
        [&mut self.actor, &mut self.critic, &mut self.alpha]
            .into_iter()
            .for_each(ScheduledOptimizer::clear);
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.iter().for_each(|averages| averages.report(executor, metrics));
        self.actor.report(metrics);
        metrics.set("train/critic_learning_rate", self.critic.learning_rate);
    }
}
