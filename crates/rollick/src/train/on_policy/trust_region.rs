//! An update of the policy along the natural gradient, with a line search.

use rollick_graph::{Blueprint, Executor, Program, Rows, Variable, gradients};

use super::Update;
use super::losses::{Tracer, Trained};
use super::natural_gradient::{Flat, NaturalGradient, fisher_product, plus};
use super::samples::Samples;
use crate::algorithm::on_policy::TrustRegion;
use crate::learning::Averages;
use crate::log::Metrics;
use crate::settings::Clock;
use crate::{Error, Result};

pub struct TrustRegionUpdate {
    region: TrustRegion,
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

impl TrustRegionUpdate {
    pub fn declare(blueprint: &mut Blueprint, tracer: Tracer<'_>, region: TrustRegion) -> Self {
        let weights = Flat::of(blueprint, tracer.network.actor_weights);
        let [direction, result] = [(); 2].map(|()| weights.scratch_like(blueprint));
        let [objective, kl] = [(); 2].map(|()| blueprint.scratch(&[]));
        let mut averages = Averages::declare(blueprint);

        let gradient = tracer.program(blueprint, usize::MAX, |outputs, traced| {
            result.assign(outputs, gradients(-traced.actor_loss, &weights.tensors()));
            traced.track_terms(outputs, Trained::Actor);
            averages.track(outputs, &traced.statistics);
        });
        let fisher = tracer.program(blueprint, usize::MAX, |outputs, traced| {
            let product = fisher_product(&traced.acted, &weights.tensors(), &direction.tensors());
            result.assign(outputs, product);
        });
        let measure = tracer.program(blueprint, usize::MAX, |outputs, traced| {
            outputs.assign(objective, -traced.actor_loss);
            outputs.assign(kl, tracer.kl(&traced.acted));
        });

        Self {
            region,
            weights,
            direction,
            result,
            gradient,
            fisher,
            measure,
            objective,
            kl,
            averages,
            step_share: f64::NAN,
        }
    }

    fn propose(&self, executor: &mut dyn Executor, rows: &[u32]) -> Result<Option<Vec<f32>>> {
        executor.run(self.gradient, Rows::Indices(rows));
        let gradient = self.result.read(executor);
        if !gradient.iter().all(|slope| slope.is_finite()) {
            return Err(Error::gradient_overflowed());
        }

        let TrustRegion { target_kl, cg_damping, cg_max_steps, .. } = self.region;
        let solver =
            NaturalGradient { max_kl: target_kl, damping: cg_damping, iterations: cg_max_steps };
        Ok(solver.step(&gradient, |v| {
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

        for attempt in 0..self.region.line_search_max_iter {
            let share = self.region.line_search_shrinking_factor.powi(attempt as i32);
            let (objective, kl) = measure(executor, &plus(&start, share, &step));
            if objective > before && kl <= self.region.target_kl {
                return share;
            }
        }
        measure(executor, &start);
        0.0
    }
}

impl Update for TrustRegionUpdate {
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        _: &Clock,
    ) -> Result<()> {
        self.averages.clear(executor);
        let rows = samples.take_every(executor, self.region.sub_sampling_factor);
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
