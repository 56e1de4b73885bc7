//! Q-learning with normalised advantage functions (Gu et al. 2016), whose best action is known in
//! closed form. A policy gradient on finished episodes can join it, or take its place.

use rollick_graph::{Blueprint, Tensor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::off_policy::{
    EpisodeBatch, Episodes, Every, LONGEST_EPISODE, Loss, Networks, OffPolicyAlgorithm,
    OffPolicySettings, Step, Transitions, Update, settings,
};
use crate::network::{
    Activation, Model, NafPolicy, NetworkDefaults, NoiseDefaults, NoiseKind, Quadratic,
};
use crate::settings::check;
use crate::{Context, Result};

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

/// What the policy gradient subtracts from each return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NafBaseline {
    /// A value head of its own, regressed on the returns.
    Head,
    /// The target network's V, which needs Q-learning.
    Target,
    /// Nothing.
    Zero,
}

impl OffPolicyAlgorithm for Naf {
    fn network(&self) -> NetworkDefaults {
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

    /// Algorithm 1.
    fn update<'a>(&'a self, networks: Networks<'a>, _: &mut Blueprint) -> Result<Update<'a>> {
        let (online, target) = networks.get::<Quadratic>()?;

        let bellman_target = |batch: Transitions<'_>| {
            batch.reward + batch.discount * batch.next.value(|next| target.parabola(next).value)
        };
        let q_learning = Step::new("critic", online.weights, |batch| {
            let parabola = online.parabola(batch.now);
            let q = parabola.action_value(batch.action.clamp(-1.0, 1.0));
            let loss = Loss::named("loss", batch.td_loss(&[q], Tensor::square))
                .with_statistic("value", parabola.value)
                .with_statistic("precision", parabola.precision());
            match self.policy != NafPolicy::Deterministic && !self.actor_critic {
                true => loss.with_statistic("std", parabola.deviation()),
                false => loss,
            }
        });

        let update = Update::new(bellman_target).step(q_learning.only_if(self.q_learning)).polyak(
            target.weights,
            online.weights,
            Every::GradientSteps(1),
        );
        if !self.actor_critic {
            return Ok(update);
        }

        let episodes = Episodes {
            name: "actor_critic",
            weights: online.weights,
            count: self.actor_critic_episodes,
            gradient_steps: self.actor_critic_steps,
        };
        Ok(update.on_episodes(episodes, |batch| self.policy_gradient(online, target, batch)))
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn validate(&self, context: Context<'_>) -> Result<()> {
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
        ];
        if !self.q_learning {
            check::unused(&of_q_learning, "when algo.q_learning is false")?;
        }
        self.validate_actor_critic(context)
    }
}

impl Naf {
    /// `−log π(a|s) · (G − b)`, with the regression that trains a baseline head.
    fn policy_gradient(
        &self,
        online: &Quadratic,
        target: &Quadratic,
        batch: &EpisodeBatch<'_>,
    ) -> Loss {
        let parabola = online.parabola(batch.now);
        let advantage = match (self.baseline, parabola.baseline) {
            (NafBaseline::Target, _) => batch.returns - target.parabola(batch.now).value,
            (_, Some(baseline)) => batch.returns - baseline,
            _ => batch.returns,
        };

        let policy_loss =
            -(parabola.log_prob(batch.action) * advantage.stop_gradient()).batch_mean();
        let baseline_loss = advantage.square().batch_mean();
        Loss::unnamed(policy_loss + baseline_loss)
            .with_statistic("policy_loss", policy_loss)
            .with_statistic("baseline_loss", baseline_loss)
            .with_statistic("std", parabola.deviation())
    }

    fn validate_actor_critic(&self, context: Context<'_>) -> Result<()> {
        let default = Self::default();
        if !self.actor_critic {
            let changes = [
                ("algo.q_learning", !self.q_learning),
                (
                    "algo.actor_critic_episodes",
                    self.actor_critic_episodes != default.actor_critic_episodes,
                ),
                ("algo.actor_critic_steps", self.actor_critic_steps != default.actor_critic_steps),
                ("algo.baseline", self.baseline != default.baseline),
            ];
            let problem = "can change only when algo.actor_critic is true";
            return changes
                .into_iter()
                .try_for_each(|(key, is_changed)| check::that(!is_changed, key, problem));
        }

        check::within("algo.actor_critic_episodes", self.actor_critic_episodes, 1..=1_000)?;
        check::within("algo.actor_critic_steps", self.actor_critic_steps, 1..=10_000)?;
        check::that(
            self.policy != NafPolicy::Deterministic,
            "algo.actor_critic",
            "needs log π; set algo.policy to \"gaussian\" or \"boltzmann\"",
        )?;
        check::that(
            context.network.memory.is_none(),
            "algo.actor_critic",
            "cannot be used with network.memory; use ppo",
        )?;
        check::that(
            self.q_learning || self.baseline != NafBaseline::Target,
            "algo.baseline",
            "cannot be \"target\" without algo.q_learning, which is what trains V",
        )?;

        // An episode waits in replay for the rest of its update.
        let least = context
            .env
            .copies()
            .saturating_mul((self.actor_critic_episodes + 1) * (LONGEST_EPISODE + 64));
        let problem =
            format!("must be at least {least}, to hold the episodes of algo.actor_critic");
        check::that(self.buffer_size >= least, "algo.buffer_size", problem)
    }
}
