//! Deep Q-learning (Mnih et al. 2015), with Stable-Baselines3's settings, and double Q-learning
//! (van Hasselt et al. 2016).

use rollick_graph::{Blueprint, Tensor};

use super::off_policy::{
    EpsilonGreedy, Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, Step, Transitions,
    Update, settings,
};
use crate::network::{Activation, Model, NetworkDefaults, QNetwork};
use crate::settings::{Interval, Schedule, check};
use crate::{Context, Result};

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

impl OffPolicyAlgorithm for Dqn {
    fn network(&self) -> NetworkDefaults {
        let model = Model::Q { dueling: self.dueling, noisy: self.noisy };
        NetworkDefaults { activation: Activation::Relu, ..NetworkDefaults::of(model) }
    }

    fn update<'a>(&'a self, networks: Networks<'a>, _: &mut Blueprint) -> Result<Update<'a>> {
        let (online, target) = networks.get::<QNetwork>()?;

        let bellman_target = |batch: Transitions<'_>| {
            let next_value = batch.next.value(|next| {
                self.best_value(online.q_values(next), target.q_values(next), next.0.legal)
            });
            batch.reward + batch.discount * next_value
        };
        let q_learning = Step::new("critic", online.weights, |batch| {
            let q = online.q_values(batch.now).gather(batch.action.reshape(&[]));
            Loss::named("loss", batch.td_loss(&[q], huber)).with_statistic("q", q)
        });

        Ok(Update::new(bellman_target)
            .step(q_learning)
            .polyak(target.weights, online.weights, Every::EnvSteps(self.target_update_interval))
            .epsilon_greedy(self.epsilon()))
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn validate(&self, _: Context<'_>) -> Result<()> {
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
}

impl Dqn {
    /// The target network's value of the best legal action. Both inputs are `[batch, actions]`.
    fn best_value(&self, online: Tensor, target: Tensor, legal: Option<Tensor>) -> Tensor {
        target.gather(QNetwork::best(if self.double { online } else { target }, legal))
    }

    fn epsilon(&self) -> EpsilonGreedy {
        let (initial, last) = match self.noisy {
            true => (0.0, 0.0),
            false => (self.exploration_initial_eps, self.exploration_final_eps),
        };
        EpsilonGreedy { initial, last, fraction: self.exploration_fraction }
    }
}

/// Squared within ±1, and linear beyond.
fn huber(error: Tensor) -> Tensor {
    let inner = error.clamp(-1.0, 1.0);
    inner * (error - 0.5 * inner)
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
                let value = Dqn { double, ..Dqn::default() }.best_value(trained, target, None);
                (1.0 + 0.9 * value).flatten()
            });
            assert_close(&target, &[expected]);
        }
    }
}
