//! Critics that are trained separately from the policy, once it has been improved.

use nalgebra::{DMatrix, DVector};
use rollick_graph::{Blueprint, Column, Element, Executor, Program, Rows, Variable};

use super::Update;
use super::optimizer::adam;
use super::samples::Samples;
use crate::learning::{Averages, ScheduledOptimizer, valid};
use crate::log::Metrics;
use crate::network::ActorCritic;
use crate::settings::{Clock, Schedule, check};
use crate::{Error, Result};

const RIDGE: f64 = 1e-5;

#[derive(Clone)]
pub struct StandAloneSettings {
    /// The schedule's key, and the schedule.
    pub learning_rate: (&'static str, Schedule),
    pub passes: usize,
    pub batch_size: usize,
}

impl StandAloneSettings {
    pub fn validate(&self) -> Result<()> {
        self.learning_rate.1.validate(self.learning_rate.0)?;
        check::within("algo.n_critic_updates", self.passes, 1..=10_000)?;
        check::count("algo.batch_size", self.batch_size as u64)
    }
}

/// What fits the critic, unless the algorithm's own loss does.
pub fn declare(
    blueprint: &mut Blueprint,
    network: &ActorCritic,
    samples: &Samples,
    settings: Option<&StandAloneSettings>,
) -> Option<Box<dyn Update>> {
    Some(match network.linear_baseline() {
        Some(coefficients) => Box::new(Linear::declare(blueprint, network, samples, coefficients)),
        None => Box::new(StandAlone::declare(blueprint, network, samples, settings?)),
    })
}

/// A value network with its own optimiser and passes.
struct StandAlone {
    settings: StandAloneSettings,
    gradient: Program,
    descent: ScheduledOptimizer,
    averages: Averages,
}

impl StandAlone {
    fn declare(
        blueprint: &mut Blueprint,
        network: &ActorCritic,
        samples: &Samples,
        settings: &StandAloneSettings,
    ) -> Self {
        let (groups, schedule) = ([network.critic_weights], settings.learning_rate.clone());
        let descent = ScheduledOptimizer::declare(
            blueprint,
            "critic_optimizer",
            &groups,
            adam(f64::INFINITY),
            schedule,
        );
        let mut averages = Averages::declare(blueprint);

        let gradient = samples.program(blueprint, network, settings.batch_size, |outputs, now| {
            let loss = samples.value_loss(samples.estimate(&now));
            outputs.gradients(descent.optimizer, now.penalties.added_to(loss));
            averages.track(outputs, &[("train/value_loss", loss)]);
        });
        Self { settings: settings.clone(), gradient, descent, averages }
    }
}

impl Update for StandAlone {
    fn improve(
        &mut self,
        executor: &mut dyn Executor,
        samples: &mut Samples,
        clock: &Clock,
    ) -> Result<()> {
        self.descent.clear();
        self.averages.clear(executor);
        for _ in 0..self.settings.passes {
            for rows in samples.minibatches.epoch(self.settings.batch_size) {
                samples.regularizers.before_learning(executor, rows);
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
        network: &ActorCritic,
        samples: &Samples,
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
