//! Trust region policy optimisation (Schulman et al. 2015), with sb3-contrib's settings.

use rollick_graph::{Blueprint, Executor, Program, Rows, Variable, gradients};

use super::baseline::StandAloneSettings;
use super::learner::OnPolicy;
use super::natural_gradient::{Flat, TrustRegion, fisher_product, plus};
use super::outlook::Outlook;
use super::samples::Samples;
use super::settings::{LoopSettings, refuse_for_linear_critic, settings};
use super::{Update, objective};
use crate::config::Config;
use crate::learning::Averages;
use crate::log::Metrics;
use crate::network::{ActorCritic, Builder};
use crate::run::Learner;
use crate::settings::{Clock, Schedule, check};
use crate::{Error, Result};

settings! {
    /// TRPO's settings.
    pub struct Trpo {
        /// The limit on each update's mean KL(old ‖ new).
        target_kl: f64 = 0.01,
        /// Iterations of conjugate gradients.
        cg_max_steps: usize = 15,
        /// What is added to the diagonal of the Fisher matrix.
        cg_damping: f64 = 0.1,
        /// What a step that fails is multiplied by.
        line_search_shrinking_factor: f64 = 0.8,
        /// The steps tried before an update is rejected.
        line_search_max_iter: usize = 10,
        /// Improve the policy on only every n-th sample; with memory, every n-th sequence.
        sub_sampling_factor: usize = 1,
        /// The step size of the critic's Adam.
        learning_rate: Schedule = Schedule::Constant(1e-3),
        /// The critic's passes over each rollout.
        n_critic_updates: usize = 10,
        /// Samples in each of the critic's steps.
        batch_size: usize = 128,
    }
    common { n_steps: 2_048, gae_lambda: 0.95, normalize_advantage: true }
}

impl Trpo {
    pub(crate) fn validate(&self, config: &Config) -> Result<()> {
        self.loop_settings().validate(config)?;
        check::positive("algo.target_kl", self.target_kl)?;
        check::finite("algo.target_kl", self.target_kl)?;
        check::within("algo.cg_max_steps", self.cg_max_steps, 1..=10_000)?;
        check::non_negative("algo.cg_damping", self.cg_damping)?;
        check::that(
            0.0 < self.line_search_shrinking_factor && self.line_search_shrinking_factor < 1.0,
            "algo.line_search_shrinking_factor",
            "must lie between 0 and 1",
        )?;
        check::within("algo.line_search_max_iter", self.line_search_max_iter, 1..=1_000)?;
        let rows = self.n_steps * config.env.n_envs;
        check::within("algo.sub_sampling_factor", self.sub_sampling_factor, 1..=(rows / 2).max(1))?;

        let default = Self::default();
        let of_the_critic = [
            ("algo.learning_rate", self.learning_rate != default.learning_rate),
            ("algo.n_critic_updates", self.n_critic_updates != default.n_critic_updates),
            ("algo.batch_size", self.batch_size != default.batch_size),
        ];
        refuse_for_linear_critic(config, &of_the_critic)
    }

    fn learner(
        &self,
        config: &Config,
        network: &ActorCritic,
        builder: &mut Builder<'_>,
    ) -> Result<Box<dyn Learner>> {
        OnPolicy::declare(self.loop_settings(), config, network, builder, |blueprint, samples| {
            TrpoUpdate::declare(self, network, blueprint, samples)
        })
    }

    fn loop_settings(&self) -> LoopSettings {
        let critic = StandAloneSettings {
            learning_rate: ("algo.learning_rate", self.learning_rate.clone()),
            passes: self.n_critic_updates,
            batch_size: self.batch_size,
        };
        LoopSettings {
            stand_alone_critic: Some(critic),
            keeps_distributions: true,
            has_optimizer: false,
            ..self.common()
        }
    }
}

struct TrpoUpdate {
    config: Trpo,
    weights: Flat,
    /// What `fisher` multiplies.
    direction: Flat,
    /// Where `gradient` and `fisher` leave their results.
    result: Flat,
    gradient: Program,
    fisher: Program,
    /// Sets `objective` and `kl` for the weights as they are.
    measure: Program,
    objective: Variable,
    kl: Variable,
    averages: Averages,
    /// The share of the proposed step that the last update took; 0 if it was rejected.
    step_share: f64,
}

impl TrpoUpdate {
    fn declare(
        config: &Trpo,
        network: &ActorCritic,
        blueprint: &mut Blueprint,
        samples: &Samples,
    ) -> Self {
        let weights = Flat::of(blueprint, network.actor_weights);
        let [direction, result] = [(); 2].map(|()| weights.twin(blueprint));
        let [objective, kl] = [(); 2].map(|()| blueprint.scratch(&[]));
        let surrogate = |now: &Outlook<'_>| {
            let gain = samples.gain(now, |log_prob| {
                let ratio = objective::log_ratio(log_prob, samples.old_log_prob()).exp();
                objective::surrogate(ratio, samples.advantage())
            });
            -now.penalties.added_to(-gain)
        };

        let mut averages = Averages::declare(blueprint);
        let gradient = samples.program(blueprint, network, usize::MAX, |outputs, now| {
            result.assign(outputs, gradients(surrogate(&now), &weights.tensors()));
            let entropy = ("train/entropy_loss", -now.trained.policy.entropy().batch_mean());
            averages.track(outputs, &Vec::from_iter(now.penalties.statistics().chain([entropy])));
        });
        let fisher = samples.program(blueprint, network, usize::MAX, |outputs, now| {
            result.assign(
                outputs,
                fisher_product(&now.acted.policy, &weights.tensors(), &direction.tensors()),
            );
        });
        let measure = samples.program(blueprint, network, usize::MAX, |outputs, now| {
            outputs.assign(objective, surrogate(&now));
            outputs.assign(kl, samples.kl(network, &now));
        });

        let (config, step_share) = (config.clone(), f64::NAN);
        Self {
            config,
            weights,
            direction,
            result,
            gradient,
            fisher,
            measure,
            objective,
            kl,
            averages,
            step_share,
        }
    }

    fn propose(&self, executor: &mut dyn Executor, rows: &[u32]) -> Result<Option<Vec<f32>>> {
        executor.run(self.gradient, Rows::Indices(rows));
        let gradient = self.result.read(executor);
        if !gradient.iter().all(|slope| slope.is_finite()) {
            return Err(Error::diverged("the gradient is not finite"));
        }

        let Trpo { target_kl, cg_damping, cg_max_steps, .. } = self.config;
        let region =
            TrustRegion { max_kl: target_kl, damping: cg_damping, iterations: cg_max_steps };
        Ok(region.step(&gradient, |v| {
            self.direction.write(executor, v);
            executor.run(self.fisher, Rows::Indices(rows));
            self.result.read(executor)
        }))
    }

    /// Takes the largest share of the step that improves the objective within the limit on KL.
    fn search(&self, executor: &mut dyn Executor, rows: &[u32], step: Option<Vec<f32>>) -> f64 {
        let measure = |executor: &mut dyn Executor, weights: &[f32]| {
            self.weights.write(executor, weights);
            executor.run(self.measure, Rows::Indices(rows));
            (executor.scalar(self.objective), f64::from(executor.scalar(self.kl)))
        };
        let start = self.weights.read(executor);
        let (before, _) = measure(executor, &start);
        let Some(step) = step else { return 0.0 };

        for attempt in 0..self.config.line_search_max_iter {
            let share = self.config.line_search_shrinking_factor.powi(attempt as i32);
            let (objective, kl) = measure(executor, &plus(&start, share, &step));
            if objective > before && kl <= self.config.target_kl {
                return share;
            }
        }
        measure(executor, &start);
        0.0
    }
}

impl Update for TrpoUpdate {
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        _: &Clock,
    ) -> Result<()> {
        self.averages.clear(executor);
        let rows = samples.take_every(executor, self.config.sub_sampling_factor);
        let step = self.propose(executor, rows)?;
        self.step_share = self.search(executor, rows, step);
        Ok(())
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        metrics.set("train/policy_objective", executor.scalar(self.objective));
        metrics.set("train/kl_divergence_loss", executor.scalar(self.kl));
        self.averages.report(executor, metrics);
        metrics.set("train/is_line_search_success", self.step_share.ceil());
        metrics.set("train/step_share", self.step_share);
    }
}
