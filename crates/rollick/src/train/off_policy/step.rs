//! One of an algorithm's gradient steps, traced with what regularisers change and add.

use rollick_graph::{Adam, Blueprint, Executor, Group, Program, Tensor};

use super::batch::BatchColumns;
use crate::Result;
use crate::algorithm::off_policy::{OffPolicySettings, Part, Step, Update};
use crate::learning::{Averages, ScheduledOptimizer};
use crate::log::Metrics;
use crate::network::{Inputs, OffPolicyNetwork};
use crate::regularizer::{Penalties, Regularizers, Stage};
use crate::settings::{Clock, Schedule};

/// What the programs of an update are traced from.
#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    pub update: &'a Update<'a>,
    pub settings: &'a OffPolicySettings,
    pub network: &'a dyn OffPolicyNetwork,
    pub batch: &'a BatchColumns,
    pub regularizers: &'a Regularizers,
}

pub struct GradientStep {
    pub program: Program,
    /// Whether it gives replay new priorities.
    pub stores_errors: bool,
    period: u64,
    /// Each part's optimiser, and whether it is enabled.
    optimizers: Vec<(ScheduledOptimizer, bool)>,
    /// The metric of its step size, unless it is the actor's step, which has the plain names.
    rate_metric: Option<String>,
    averages: Averages,
}

/// Adam as the settings ask, on a step size of its own if it is given one.
pub fn adam(
    blueprint: &mut Blueprint,
    name: &str,
    weights: Group,
    settings: &OffPolicySettings,
    own_rate: Option<(&str, &Schedule)>,
) -> ScheduledOptimizer {
    let schedule = own_rate.unwrap_or(("algo.learning_rate", &settings.learning_rate));
    let adam = Adam { max_norm: settings.max_grad_norm, ..Adam::default() };
    ScheduledOptimizer::declare(blueprint, name, &[weights], adam.into(), schedule)
}

impl GradientStep {
    /// Every step follows the regularisers' penalties. The last one of an update logs them.
    pub fn declare(blueprint: &mut Blueprint, tracer: Tracer<'_>, index: usize) -> Self {
        let Tracer { update, network, batch, .. } = tracer;
        let Step { parts, period } = &update.steps[index];

        let mut all = update.steps.iter().flat_map(|step| &step.parts);
        let actor = all.find(|part| part.weights == network.actor().weights).map(|part| part.name);
        let optimizer = |&Part { name, weights, ref learning_rate, .. }: &Part<'_>| {
            let key = format!("algo.{name}_learning_rate");
            let own_rate = learning_rate.as_ref().map(|rate| (&*key, rate));
            let name =
                if Some(name) == actor { "optimizer".into() } else { format!("{name}_optimizer") };
            adam(blueprint, &name, weights, tracer.settings, own_rate)
        };
        let optimizers: Vec<_> = parts.iter().map(optimizer).collect();
        let (mut averages, mut stores_errors) = (Averages::declare(blueprint), false);

        let program = batch.program(blueprint, |outputs, inputs| {
            let mut statistics = Vec::new();
            for (part, descent) in parts.iter().zip(&optimizers) {
                let (loss, errors) = tracer.loss(part, inputs, &mut statistics);
                outputs.gradients(descent.optimizer, loss);
                if let Some(((_, column), errors)) =
                    batch.priorities.zip(errors).filter(|_| !stores_errors)
                {
                    outputs.store(column, errors);
                    stores_errors = true;
                }
            }
            if index + 1 == update.steps.len() {
                statistics.extend(tracer.penalties(inputs).statistics());
            }
            averages.track(outputs, &statistics);
        });

        let (name, enabled) = (parts[0].name, parts.iter().map(|part| part.is_enabled));
        Self {
            program,
            stores_errors,
            period: *period,
            optimizers: optimizers.into_iter().zip(enabled).collect(),
            rate_metric: (Some(name) != actor).then(|| format!("train/{name}_learning_rate")),
            averages,
        }
    }

    /// Takes the step on the loaded minibatch, if it is due at that minibatch's `number`.
    pub fn take(
        &mut self,
        executor: &mut dyn Executor,
        batch: &BatchColumns,
        number: u64,
        clock: &Clock,
    ) -> Result<()> {
        if !number.is_multiple_of(self.period) {
            return Ok(());
        }
        batch.run(executor, self.program);
        let mut enabled = self.optimizers.iter_mut().filter(|(_, is_enabled)| *is_enabled);
        enabled.try_for_each(|(optimizer, _)| optimizer.step(executor, clock))
    }

    pub fn clear(&mut self, executor: &mut dyn Executor) {
        self.averages.clear(executor);
        self.optimizers.iter_mut().for_each(|(optimizer, _)| optimizer.clear());
    }

    pub fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.averages.report(executor, metrics);
        let (optimizer, _) = &self.optimizers[0];
        match &self.rate_metric {
            Some(metric) => metrics.set(metric, optimizer.learning_rate),
            None => optimizer.report(metrics),
        }
    }
}

impl Tracer<'_> {
    /// All that a part minimises, and any errors that it took. Its metrics join `statistics`.
    fn loss(
        self,
        part: &Part<'_>,
        inputs: &Inputs,
        statistics: &mut Vec<(String, Tensor)>,
    ) -> (Tensor, Option<Tensor>) {
        let [target] = self.regularizers.targets([self.batch.target(self.update)]);
        let now = self.regularizers.encode(inputs, Stage::Training);
        let batch = self.batch.replay_batch(&now, target);
        let (mut loss, penalties) = ((part.loss)(&batch), self.penalties(inputs));

        if let Some((share, passes)) = self.regularizers.noisy_passes(inputs) {
            let each =
                passes.iter().map(|now| (part.loss)(&self.batch.replay_batch(now, target)).value);
            let noisy = each.reduce(|sum, term| sum + term).expect("at least one draw");
            loss.value = (1.0 - share) * loss.value + share * (noisy / passes.len() as f32);
        }
        statistics.extend(loss.metrics());
        (penalties.added_to(loss.value), batch.errors.get())
    }

    fn penalties(self, inputs: &Inputs) -> Penalties {
        self.regularizers.penalties(inputs, &|pass| self.network.output(pass))
    }
}
