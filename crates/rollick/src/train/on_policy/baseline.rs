//! Critics that are trained separately from the policy, once it has been improved.

use nalgebra::{DMatrix, DVector};
use rollick_graph::{Blueprint, Column, Element, Executor, Program, Rows, Variable};

use super::Update;
use super::losses::{Tracer, Trained};
use super::samples::Samples;
use crate::algorithm::on_policy::{SeparateCritic, adam};
use crate::learning::{Averages, OptimizerConfig, ScheduledOptimizer, valid};
use crate::log::Metrics;
use crate::settings::Clock;
use crate::{Error, Result};

const RIDGE: f64 = 1e-5;

/// What fits the critic, unless the algorithm's own loss does.
pub fn declare(
    blueprint: &mut Blueprint,
    tracer: Tracer<'_>,
    settings: Option<&SeparateCritic>,
) -> Option<Box<dyn Update>> {
    Some(match tracer.network.linear_baseline() {
        Some(coefficients) => Box::new(Linear::declare(blueprint, tracer, coefficients)),
        None => Box::new(ValueNetwork::declare(blueprint, tracer, settings?)),
    })
}

/// A value network with its own optimiser and passes.
struct ValueNetwork {
    settings: SeparateCritic,
    gradient: Program,
    descent: ScheduledOptimizer,
    averages: Averages,
}

impl ValueNetwork {
    fn declare(blueprint: &mut Blueprint, tracer: Tracer<'_>, settings: &SeparateCritic) -> Self {
        let (key, learning_rate) = &settings.learning_rate;
        let mut weights = vec![tracer.network.critic_weights];
        weights.extend(tracer.term_weights(Trained::Critic));
        let descent = ScheduledOptimizer::declare(
            blueprint,
            "critic_optimizer",
            &weights,
            OptimizerConfig::or(tracer.optimizer, adam(f64::INFINITY)),
            (key, learning_rate),
        );
        let mut averages = Averages::declare(blueprint);

        let gradient = tracer.program(blueprint, settings.batch_size, |outputs, traced| {
            traced.track_terms(outputs, Trained::Critic);
            let loss = traced.losses.value.batch_mean();
            outputs.gradients(descent.optimizer, traced.penalties.added_to(loss));
            averages.track(outputs, &[("train/value_loss", loss)]);
        });
        Self { settings: settings.clone(), gradient, descent, averages }
    }
}

impl Update for ValueNetwork {
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        clock: &Clock,
    ) -> Result<()> {
        self.descent.clear();
        self.averages.clear(executor);
        for _ in 0..self.settings.n_epochs {
            for rows in samples.minibatches.epoch(self.settings.batch_size) {
                samples.regularizers.before_learning(executor, rows);
                samples.terms.draw_noise(executor, rows.len());
                executor.run(self.gradient, Rows::Indices(rows));
                self.descent.step(executor, clock)?;
            }
        }
        Ok(())
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.report(executor, metrics);
        metrics.set("train/critic_learning_rate", self.descent.learning_rate);
    }
}

/// Ridge regression, solved anew on each rollout.
struct Linear {
    coefficients: Variable,
    regressors: Column,
    compute_regressors: Program,
    loss: f64,
}

impl Linear {
    fn declare(
        blueprint: &mut Blueprint,
        Tracer { network, samples, .. }: Tracer<'_>,
        coefficients: Variable,
    ) -> Self {
        let rows = samples.rollout.shape.rows();
        let regressors = blueprint.column(Element::F32, coefficients.shape().dims(), rows);
        let compute_regressors = blueprint.program(rows, |outputs| {
            outputs.store(regressors, network.regressors(&samples.rollout.inputs()));
        });
        Self { coefficients, regressors, compute_regressors, loss: f64::NAN }
    }
}

impl Update for Linear {
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        _: &Clock,
    ) -> Result<()> {
        let (width, count) = (self.coefficients.shape().size(), samples.returns.len());
        let mut table = vec![0.0; count * width];
        executor.run(self.compute_regressors, Rows::Range(0..count));
        executor.read_rows(self.regressors, 0, &mut table);

        let rows: Vec<_> = valid(samples.minibatches.all()).collect();
        let x = DMatrix::from_fn(rows.len(), width, |i, j| f64::from(table[rows[i] * width + j]));
        let y = DVector::from_fn(rows.len(), |i, _| f64::from(samples.returns[rows[i]]));

        let normal = x.tr_mul(&x) + RIDGE * DMatrix::identity(width, width);
        let solution = normal.lu().solve(&x.tr_mul(&y)).map(|solution| solution.cast::<f32>());
        let solution = solution
            .filter(|solution| solution.iter().all(|coefficient| coefficient.is_finite()))
            .ok_or_else(|| Error::diverged("the linear critic has no finite fit"))?;

        executor.write(self.coefficients, solution.as_slice());
        self.loss = (x * solution.cast::<f64>() - y).norm_squared() / rows.len() as f64;
        Ok(())
    }

    fn report(&self, _: &dyn Executor, metrics: &mut Metrics) {
        metrics.set("train/value_loss", self.loss);
    }
}
