//! One of an algorithm's gradient steps, traced with what regularisers change and add.

use rollick_graph::{
    Adam, Blueprint, Column, Element, Executor, Group, Outputs, Program, Tensor, Variable,
};

use super::batch::BatchColumns;
use super::bootstrap::Bootstrap;
use super::fields::Fields;
use crate::Result;
use crate::algorithm::off_policy::{Loss, OffPolicySettings, Part, ReplayBatch, Step, Update};
use crate::learning::{Averages, OptimizerConfig, ScheduledOptimizer, valid};
use crate::log::Metrics;
use crate::network::{Builder, Inputs, OffPolicyNetwork};
use crate::regularizer::{Penalties, Regularizers, Stage};
use crate::settings::{Clock, Schedule};
use crate::train::terms::{Term, Terms};

/// What the programs of an update are traced from.
#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    pub update: &'a Update<'a>,
    pub settings: &'a OffPolicySettings,
    pub optimizer: Option<OptimizerConfig>,
    pub network: &'a dyn OffPolicyNetwork,
    pub batch: &'a BatchColumns,
    pub bootstrap: Option<&'a Bootstrap>,
    pub regularizers: &'a Regularizers,
    pub terms: &'a Terms,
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
    /// A range that it widens, and where it stores the values for that.
    range: Option<(Variable, Column)>,
}

/// The Bellman target, in a program over the transitions.
pub fn target(batch: &BatchColumns, bootstrap: Option<&Bootstrap>, update: &Update<'_>) -> Tensor {
    let following = || bootstrap.expect("it has asked before").read();
    batch.trace_target(update, &mut |_| following()).stop_gradient()
}

impl GradientStep {
    /// Every step follows the regularisers' penalties. The last one of an update logs them.
    pub fn declare(blueprint: &mut Blueprint, tracer: Tracer<'_>, index: usize) -> Self {
        let Tracer { update, batch, .. } = tracer;
        let Step { parts, period } = &update.steps[index];

        let actor = tracer.policy_part().map(|part| &part.name);
        let optimizer_of = |part: &Part<'_>| {
            let (name, key) = (&part.name, format!("algo.{}_learning_rate", part.name));
            let own_rate = part.learning_rate.as_ref().map(|rate| (&*key, rate));
            let name: String =
                if Some(name) == actor { "optimizer".into() } else { format!("{name}_optimizer") };

            let mut weights = part.weights.clone();
            weights.extend(tracer.terms_of(part).filter_map(|term| term.weights));
            let max_norm = part.max_grad_norm.unwrap_or(tracer.settings.max_grad_norm);
            let adam = Adam { betas: part.adam_betas, max_norm, ..Adam::default() };
            tracer.declare_optimizer(blueprint, &name, &weights, adam, own_rate)
        };
        let optimizers: Vec<_> = parts.iter().map(optimizer_of).collect();
        let (mut averages, mut stores_errors) = (Averages::declare(blueprint), false);
        let (ranged, mut range) = (blueprint.column(Element::F32, &[], batch.rows), None);

        let program = batch.program(blueprint, |outputs, inputs| {
            let mut statistics = Vec::new();
            for (part, descent) in parts.iter().zip(&optimizers) {
                let (loss, errors) = tracer.loss(outputs, part, inputs, &mut statistics);
                outputs.gradients(descent.optimizer, loss.value);
                loss.assignments.into_iter().for_each(|(own, value)| outputs.assign(own, value));
                if let Some((variable, values)) = loss.range {
                    outputs.store(ranged, values);
                    range = Some((variable, ranged));
                }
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

        let (name, enabled) = (&parts[0].name, parts.iter().map(|part| part.is_enabled));
        Self {
            program,
            stores_errors,
            period: *period,
            optimizers: optimizers.into_iter().zip(enabled).collect(),
            rate_metric: (Some(name) != actor).then(|| format!("train/{name}_learning_rate")),
            averages,
            range,
        }
    }

    /// Takes the step on the loaded minibatch, if it is due at that minibatch's `number`.
    pub fn take(
        &mut self,
        executor: &mut dyn Executor,
        batch: &mut BatchColumns,
        number: u64,
        clock: &Clock,
    ) -> Result<()> {
        if !number.is_multiple_of(self.period) {
            return Ok(());
        }
        batch.run(executor, self.program);
        if let Some((range, column)) = self.range {
            let ((minibatch, values), mut ends) = (batch.read(executor, column), [0.0; 2]);
            executor.read(range, &mut ends);
            for value in valid(&minibatch.rows).map(|row| values[row]) {
                ends = [ends[0].min(value), ends[1].max(value)];
            }
            executor.write(range, &ends);
        }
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

impl<'a> Tracer<'a> {
    /// What trains `weights`, on a step size of its own if it is given one.
    pub fn declare_optimizer(
        self,
        blueprint: &mut Blueprint,
        name: &str,
        weights: &[Group],
        adam: Adam,
        own_rate: Option<(&str, &Schedule)>,
    ) -> ScheduledOptimizer {
        let schedule = own_rate.unwrap_or(("algo.learning_rate", &self.settings.learning_rate));
        // An algorithm's own numbers, such as a temperature, are no network's weights.
        let is_network = |name: &str| name.starts_with(Builder::TRAINED);
        let table =
            self.optimizer.filter(|_| blueprint.group_name(weights[0]).is_some_and(is_network));
        let rule = OptimizerConfig::or(table, adam.into());
        ScheduledOptimizer::declare(blueprint, name, weights, rule, schedule)
    }

    /// The part that trains the actor.
    pub fn policy_part(self) -> Option<&'a Part<'a>> {
        self.update.parts().find(|part| part.weights.contains(&self.network.actor().weights))
    }

    /// The loss in PyTorch that replaces a part's own, and for the actor's part those that add to it.
    fn terms_of(self, part: &Part<'_>) -> impl Iterator<Item = &'a Term> {
        let is_policy = self.policy_part().is_some_and(|own| own.name == part.name);
        let is_added = move |term: &Term| self.update.parts().all(|own| own.name != term.name);
        self.terms.iter().filter(move |term| term.name == part.name || is_policy && is_added(term))
    }

    /// All that a part minimises, and any errors that it took. Its metrics join `statistics`.
    fn loss(
        self,
        outputs: &mut Outputs<'_>,
        part: &Part<'_>,
        inputs: &Inputs,
        statistics: &mut Vec<(String, Tensor)>,
    ) -> (Loss, Option<Tensor>) {
        let [target] = self.regularizers.targets([target(self.batch, self.bootstrap, self.update)]);
        let now = self.regularizers.encode(inputs, Stage::Training);
        let next = self.batch.next(&now);
        let batch = self.batch.replay_batch([&now, &next], target);
        let (mut loss, penalties) = (self.own_loss(part, &batch), self.penalties(inputs));
        let mut added = Vec::new();
        for term in self.terms_of(part) {
            let is_own = term.name == part.name;
            let mean = if is_own { loss.value } else { self.term(term, &batch).batch_mean() };
            term.track(outputs, mean);
            added.extend((!is_own).then_some(mean));
        }

        if let Some((share, passes)) = self.regularizers.noisy_passes(inputs) {
            let each = (passes.iter()).map(|now| {
                self.own_loss(part, &self.batch.replay_batch([now, &next], target)).value
            });
            let noisy: Tensor = each.sum();
            loss.value = (1.0 - share) * loss.value + share * (noisy / passes.len() as f32);
        }
        statistics.extend(loss.metrics());
        let total = added.into_iter().fold(loss.value, |sum, term| sum + term);
        (Loss { value: penalties.added_to(total), ..loss }, batch.errors.get())
    }

    /// The algorithm's loss, or the one that replaces it. That is weighted as the algorithm's was.
    fn own_loss(self, part: &Part<'_>, batch: &ReplayBatch<'_>) -> Loss {
        let own = (part.loss)(batch);
        let Some(term) = self.terms.named(&part.name) else { return own };
        let (losses, weights) = (self.term(term, batch), batch.errors.get().and(batch.weights));
        Loss { value: weights.map_or(losses, |weights| weights * losses).batch_mean(), ..own }
    }

    fn term(self, term: &Term, batch: &ReplayBatch<'_>) -> Tensor {
        let fields = Fields::new(self.network, self.update, self.batch, batch);
        term.of(|field, arguments| fields.read(field, arguments))
    }

    fn penalties(self, inputs: &Inputs) -> Penalties {
        self.regularizers.penalties(inputs, &|pass| self.network.output(pass))
    }
}
