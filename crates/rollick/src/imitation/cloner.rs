//! The loop of behaviour cloning: an update is one pass over the demonstrations.

use rand::seq::SliceRandom;
use rollick_env::Batch;
use rollick_graph::{Adam, Blueprint, Column, Element, Executor, Program, Tensor};
use rollick_state::{Random, State, StateError, stream};

use super::batch::{DemonstrationBatch, Tally};
use super::bc::Bc;
use super::dataset::{Dataset, Split};
use crate::Result;
use crate::config::Config;
use crate::experience::Collector;
use crate::learning::ScheduledOptimizer;
use crate::log::{Histogram, Metrics, Phase};
use crate::network::{ActorCritic, Inputs, Network, ObservationColumns};
use crate::run::Learner;
use crate::settings::Clock;

pub struct Cloner {
    dataset: Dataset,
    batch_columns: DemonstrationBatch,
    gradient: Program,
    measure: Program,
    descent: ScheduledOptimizer,
    random: Random,
    /// The names of what is measured of each sample.
    measures: [&'static str; 3],
    /// Their means in the last pass, over the training samples and over the held-out ones.
    means: [[f64; 3]; 2],
}

impl Cloner {
    pub fn declare(
        bc: &Bc,
        config: &Config,
        network: &ActorCritic,
        blueprint: &mut Blueprint,
    ) -> Self {
        let (preprocessor, len) = (&network.preprocessor, config.network.sequence_length());
        let chunks = ((bc.batch_size + len / 2) / len).max(1);
        let observations = ObservationColumns::declare(
            blueprint,
            &preprocessor.input,
            preprocessor.mask_width,
            chunks * len,
        );
        let mut column = |width| blueprint.column(Element::F32, &[width], chunks * len);
        let states: Vec<_> = network.state_widths().into_iter().map(&mut column).collect();
        let batch_columns = DemonstrationBatch {
            shape: [chunks, len],
            space: preprocessor.input.clone(),
            stacks: Batch::default(),
            rows: Vec::new(),
            actions: column(preprocessor.spaces.action.size()),
            memory: states.first().map(|&before| [before, column(before.shape().size())]),
            measures: column(3),
            observations,
        };

        let schedule = ("algo.learning_rate", bc.learning_rate.clone());
        let descent = ScheduledOptimizer::declare(
            blueprint,
            "optimizer",
            &[network.actor_weights],
            Adam::default().into(),
            schedule,
        );
        let is_discrete = network.actions.is_discrete();
        let [gradient, measure] = [true, false].map(|learns| {
            blueprint.sequence_program(chunks, len, |outputs| {
                let (action, legal) = (
                    batch_columns.actions.read(),
                    batch_columns.observations.masks.map(Column::read),
                );
                let (states, restart) =
                    (states.iter().map(|state| state.read()).collect(), 0.0 * action.sum());
                let now = network.forward(&Inputs::new(
                    batch_columns.observations.read(),
                    legal,
                    states,
                    restart,
                ));

                let loss = bc.loss(&now, action, &preprocessor.spaces.action);
                let error = (network.actions.to_env(now.policy.mode()) - action).square().sum();
                let fit = if is_discrete {
                    error.equal(0.0)
                } else {
                    error / action.shape().size() as f32
                };
                let measures = [loss, fit, now.policy.entropy()].map(Tensor::with_last_axis);
                outputs.store(batch_columns.measures, Tensor::concat(&measures));
                match batch_columns.memory {
                    _ if learns => outputs.gradients(descent.optimizer, loss.batch_mean()),
                    Some([_, after]) => outputs.store(after, now.states[0]),
                    None => {}
                }
            })
        });

        Self {
            dataset: Dataset::new(bc, config, &preprocessor.spaces),
            random: stream(config.seed, "minibatches"),
            measures: ["loss", if is_discrete { "accuracy" } else { "squared_error" }, "entropy"],
            means: [[f64::NAN; 3]; 2],
            batch_columns,
            gradient,
            measure,
            descent,
        }
    }
}

impl Learner for Cloner {
    fn iterate(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<()> {
        let (split, batch_columns) = (self.dataset.get()?, &mut self.batch_columns);
        let Split { demonstrations: data, training, validation } = split;
        if collector.statistics.need_samples() {
            batch_columns.for_each_stack(split, |stack| collector.statistics.observe(stack));
            collector.statistics.publish(executor);
        }
        if let Some(probe) = &mut collector.probe {
            batch_columns.for_each_stack(split, |stack| probe.observe(stack));
        }

        // Each sequence starts from the state that the weights gave it as the pass began.
        let states = batch_columns
            .memory
            .map(|_| batch_columns.sweep(executor, self.measure, data, training).0);
        let chunk = |&index: &usize| {
            (&training[index], states.as_ref().map_or(&[][..], |states| &states[index]))
        };
        let (mut order, mut tally, before) =
            (Vec::from_iter(0..training.len()), Tally::default(), collector.episodes.steps);
        order.shuffle(&mut self.random);

        self.descent.clear();
        for batch in order.chunks(batch_columns.shape[0]) {
            batch_columns.run(executor, self.gradient, data, batch.iter().map(chunk), &mut tally);
            self.descent.step(executor, clock)?;
            collector.episodes.steps = before + tally.1 as u64;
            clock.advance_to(collector.episodes.steps);
            if clock.remaining == 0.0 {
                break;
            }
        }
        collector.timeline.lap(Phase::Update);

        self.means = [
            tally.means(),
            batch_columns.sweep(executor, self.measure, data, validation).1.means(),
        ];
        collector.timeline.lap(Phase::Evaluate);
        Ok(())
    }

    fn report(&self, _: &dyn Executor, metrics: &mut Metrics) {
        self.descent.report(metrics);
        for (part, means) in ["train", "validation"].iter().zip(self.means) {
            self.measures
                .iter()
                .zip(means)
                .for_each(|(name, mean)| metrics.set(&format!("{part}/{name}"), mean));
        }
    }

    fn histograms(&self) -> Vec<Histogram> {
        Vec::new()
    }

    /// The demonstrations are checked against the machine's memory as they are read.
    fn host_bytes(&self) -> u128 {
        4 * self.batch_columns.space.size() as u128
            * self.batch_columns.shape.iter().product::<usize>() as u128
    }

    fn dataset(&mut self) -> Option<&mut Dataset> {
        Some(&mut self.dataset)
    }

    fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_stream("minibatch_stream", &self.random);
        self.dataset.checksum.save(&mut state);
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.dataset.checksum.restore(state)
    }

    fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.fill_stream("minibatch_stream", &mut self.random)
    }
}
