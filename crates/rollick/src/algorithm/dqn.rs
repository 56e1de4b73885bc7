//! Deep Q-learning (Mnih et al. 2015), with Stable-Baselines3's settings, double Q-learning
//! (van Hasselt et al. 2016) and quantile regression (Dabney et al. 2018).

use rollick_graph::Blueprint;

use super::epsilon_greedy::EpsilonGreedy;
use super::off_policy::{
    Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, Step, Transitions, Update, huber,
    settings,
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
        /// Learn this many quantiles of each action's return, and act on their mean (QR-DQN).
        n_quantiles: Option<usize> = None,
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
        let Self { dueling, noisy, n_quantiles, .. } = *self;
        let model = Model::Q { dueling, noisy, n_quantiles };
        NetworkDefaults { activation: Activation::Relu, ..NetworkDefaults::of(model) }
    }

    fn update<'a>(&'a self, networks: Networks<'a>, _: &mut Blueprint) -> Result<Update<'a>> {
        let (online, target) = networks.get::<QNetwork>()?;

        let bellman_target = move |batch: Transitions<'_>| {
            let atoms = batch.next.value(|next| {
                let chooser = if self.double { online } else { target };
                target.quantiles(next, QNetwork::best(chooser.q_values(next), next.0.legal))
            });
            let target = batch.reward.with_last_axis() + batch.discount.with_last_axis() * atoms;
            if self.n_quantiles.is_some() { target } else { target.reshape(&[]) }
        };
        let q_learning = Step::new("critic", online.weights, |batch| {
            let action = batch.action.reshape(&[]);
            let q = online.q_values(batch.now).gather(action);
            let loss = match self.n_quantiles {
                Some(_) => batch.quantile_loss(&[online.quantiles(batch.now, action)]),
                None => batch.td_loss(&[q], huber),
            };
            Loss::named("loss", loss).with_statistic("q", q)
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
        let changes = [
            (
                "algo.exploration_fraction",
                self.exploration_fraction != default.exploration_fraction,
            ),
            (
                "algo.exploration_initial_eps",
                self.exploration_initial_eps != default.exploration_initial_eps,
            ),
            (
                "algo.exploration_final_eps",
                self.exploration_final_eps != default.exploration_final_eps,
            ),
        ];
        match self.noisy {
            true => check::unused(&changes, "when algo.noisy is true"),
            false => self.epsilon().validate(),
        }
    }
}

impl Dqn {
    fn epsilon(&self) -> EpsilonGreedy {
        let (initial, last) = match self.noisy {
            true => (0.0, 0.0),
            false => (self.exploration_initial_eps, self.exploration_final_eps),
        };
        EpsilonGreedy { initial, last, fraction: self.exploration_fraction }
    }
}
