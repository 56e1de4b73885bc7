//! Deep Q-learning (Mnih et al. 2015), with Stable-Baselines3's settings, and double Q-learning
//! (van Hasselt et al. 2016).

use std::sync::Arc;

use rollick_graph::{Blueprint, Executor, Program, Tensor, Variable};

use super::Update;
use super::learner::{OffPolicy, networks};
use super::lesson::Lesson;
use super::settings::settings;
use super::target::Target;
use crate::Result;
use crate::config::{Config, Declared};
use crate::learning::{Averages, ScheduledOptimizer};
use crate::log::Metrics;
use crate::network::{
    Activation, Builder, Encoded, Model, NetworkDefaults, OffPolicyNetwork, PolicySpec, QNetwork,
};
use crate::settings::{Clock, Interval, Schedule, check};

settings! {
    /// DQN's settings.
    pub struct Dqn {
        /// Steps, over all copies, between updates of the target network.
        target_update_interval: u64 = 10_000,
        /// The share of the run over which the chance of a random action falls.
        exploration_fraction: f64 = 0.1,
        /// That chance at the start.
        exploration_initial_eps: f64 = 1.0,
        /// That chance at the end.
        exploration_final_eps: f64 = 0.05,
        /// Let the trained network choose the action that the target network values.
        double: bool = true,
        /// Split Q into a value and each action's advantage.
        dueling: bool = false,
        /// Explore by learned noise in the dense layers, in place of random actions.
        noisy: bool = false,
    }
    common {
        learning_rate: Schedule::Constant(1e-4),
        max_grad_norm: 10.0,
        train_freq: Interval::Steps(4),
        batch_size: 32,
        tau: 1.0,
    }
}

impl Dqn {
    pub(crate) fn validate(&self, _: &Config) -> Result<()> {
        self.common().validate()?;
        check::count("algo.target_update_interval", self.target_update_interval)?;

        let default = Self::default();
        let exploration = [
            ("algo.exploration_fraction", self.exploration_fraction, default.exploration_fraction),
            (
                "algo.exploration_initial_eps",
                self.exploration_initial_eps,
                default.exploration_initial_eps,
            ),
            (
                "algo.exploration_final_eps",
                self.exploration_final_eps,
                default.exploration_final_eps,
            ),
        ];
        exploration.into_iter().try_for_each(|(key, value, default)| {
            check::within(key, value, 0.0..=1.0)?;
            check::that(
                !self.noisy || value == default,
                key,
                "has no effect when algo.noisy is true",
            )
        })
    }

    pub(crate) fn demands(&self) -> NetworkDefaults {
        let model = Model::Q { dueling: self.dueling, noisy: self.noisy };
        NetworkDefaults { activation: Activation::Relu, ..NetworkDefaults::of(model) }
    }

    pub(crate) fn declare(
        &self,
        config: &Config,
        spec: &PolicySpec,
        builder: &mut Builder<'_>,
    ) -> Result<Declared> {
        let [network, target] = networks::<QNetwork>(builder, spec)?;
        OffPolicy::declare(self.common(), config, network, builder, |blueprint, network, lesson| {
            DqnUpdate::declare(self, network.clone(), target, blueprint, lesson)
        })
    }

    /// The target network's value of the best legal action. Both inputs are `[batch, actions]`.
    fn next_value(&self, trained: Tensor, target: Tensor, legal: Option<Tensor>) -> Tensor {
        target.gather(QNetwork::best(if self.double { trained } else { target }, legal))
    }

    fn epsilon(&self, remaining: f64) -> f64 {
        let (start, end) = (self.exploration_initial_eps, self.exploration_final_eps);
        match (1.0 - remaining) / self.exploration_fraction {
            _ if self.noisy => 0.0,
            share @ ..1.0 => start + share * (end - start),
            _ => end,
        }
    }
}

/// Squared within ±1, and linear beyond.
fn huber(error: Tensor) -> Tensor {
    let inner = error.clamp(-1.0, 1.0);
    inner * (error - 0.5 * inner)
}

struct DqnUpdate {
    config: Dqn,
    network: Arc<QNetwork>,
    target: Arc<QNetwork>,
    bootstrap: Program,
    gradient: Program,
    descent: ScheduledOptimizer,
    averages: Averages,
    target_updates: Variable,
}

impl DqnUpdate {
    fn declare(
        config: &Dqn,
        network: Arc<QNetwork>,
        target: Arc<QNetwork>,
        blueprint: &mut Blueprint,
        lesson: &Lesson,
    ) -> Self {
        let descent = config.common().descent(blueprint, "optimizer", network.weights, None);
        let counters = blueprint.group("dqn");
        let target_updates = blueprint.variable(counters, "target_updates", &[]);
        let mut averages = Averages::declare(blueprint);

        let bootstrap = lesson.bootstrap(blueprint, network.actor(), |next| {
            config.next_value(network.q_values(next), target.q_values(next), next.0.legal)
        });
        let gradient = lesson.program(blueprint, network.actor(), |outputs, now| {
            let estimate =
                |now: &Encoded| network.q_values(now).gather(lesson.actions().reshape(&[]));
            let (q, penalties) = (estimate(now), lesson.penalties(&*network));
            let loss = lesson.regression(outputs, &[q], huber);
            let loss = lesson.with_noise(network.actor(), loss, estimate, huber);
            outputs.gradients(descent.optimizer, penalties.added_to(loss));

            let statistics = [("train/loss", loss), ("train/q", q.batch_mean())];
            averages.track(outputs, &Vec::from_iter(penalties.statistics().chain(statistics)));
        });
        Self {
            config: config.clone(),
            network,
            target,
            bootstrap,
            gradient,
            descent,
            averages,
            target_updates,
        }
    }
}

impl Update for DqnUpdate {
    fn learn(
        &mut self,
        executor: &mut dyn Executor,
        lesson: &mut Lesson,
        clock: &Clock,
    ) -> Result<()> {
        self.network.actor().draw_factors(executor, &mut lesson.random);
        self.target.actor().draw_factors(executor, &mut lesson.random);
        lesson.aim(executor, self.bootstrap);
        lesson.run(executor, self.gradient);
        self.descent.step(executor, clock)
    }

    fn stepped(&mut self, executor: &mut dyn Executor, [before, after]: [u64; 2], clock: &Clock) {
        executor.write(
            self.network.actor().epsilon.expect("a Q network"),
            &[self.config.epsilon(clock.remaining) as f32],
        );

        let interval = self.config.target_update_interval;
        if after / interval > before / interval {
            let [target, trained] = [&self.target, &self.network].map(|each| each.actor().weights);
            Target::new(target, trained, self.config.tau).follow(executor);
            executor.write(self.target_updates, &[executor.scalar(self.target_updates) + 1.0]);
        }
    }

    fn clear(&mut self, executor: &mut dyn Executor) {
        self.averages.clear(executor);
        self.descent.clear();
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.report(executor, metrics);
        self.descent.report(metrics);
        metrics.set(
            "rollout/exploration_rate",
            executor.scalar(self.network.actor().epsilon.expect("a Q network")),
        );
        metrics.set("train/target_updates", executor.scalar(self.target_updates));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::tests::{assert_close, evaluate};

    #[test]
    fn double_q_learning_values_the_trained_networks_choice() {
        for (double, expected) in [(true, 3.7), (false, 5.5)] {
            let target: [f32; 1] = evaluate(|| {
                let [trained, target] = [[1.0, 2.0], [5.0, 3.0]].map(|q| Tensor::constant(&q));
                let value = Dqn { double, ..Dqn::default() }.next_value(trained, target, None);
                (1.0 + 0.9 * value).flatten()
            });
            assert_close(&target, &[expected]);
        }
    }
}
