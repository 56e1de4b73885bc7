//! One pass over the demonstrations.

use rand::seq::SliceRandom;
use rollick_env::Batch;
use rollick_graph::{Adam, Column, Element, Executor, Program, Tensor};
use rollick_state::{Random, State, StateError, stream};

use super::batch::{DemonstrationBatch, Tally};
use crate::Result;
use crate::algorithm::tables::Bc;
use crate::experience::Collector;
use crate::imitation::{Dataset, Split};
use crate::learning::ScheduledOptimizer;
use crate::log::{Histogram, Metrics, Phase};
use crate::network::{ActorCritic, Builder, Inputs, Network, ObservationColumns};
use crate::settings::Clock;
use crate::train::{Learner, Plan};

pub struct Cloning {
    dataset: Dataset,
    columns: DemonstrationBatch,
    gradient: Program,
    measure: Program,
    descent: ScheduledOptimizer,
    random: Random,
    /// The names of what is measured of each sample.
    measures: [&'static str; 3],
    /// Their means in the last pass, over the training samples and over the held-out ones.
    means: [[f64; 3]; 2],
}

impl Cloning {
    pub fn declare(
        bc: &Bc,
        Plan { context, spec, preprocessor, .. }: Plan<'_>,
        builder: &mut Builder<'_>,
    ) -> Result<Self> {
        let network = ActorCritic::declare(builder, spec, preprocessor.clone())?;
        bc.check_actions(&network)?;

        let (blueprint, len) = (&mut *builder.blueprint, context.network.sequence_length());
        let chunks = ((bc.batch_size + len / 2) / len).max(1);
        let observations = ObservationColumns::declare(
            blueprint,
            &preprocessor.input,
            preprocessor.mask_width,
            chunks * len,
        );
        let mut column = |width| blueprint.column(Element::F32, &[width], chunks * len);
        let states: Vec<_> = network.state_widths().into_iter().map(&mut column).collect();
        let columns = DemonstrationBatch {
            shape: [chunks, len],
            space: preprocessor.input.clone(),
            stacks: Batch::default(),
            rows: Vec::new(),
            actions: column(preprocessor.spaces.action.size()),
            memory: states.first().map(|&before| [before, column(before.shape().size())]),
            measures: column(3),
            observations,
        };

        let schedule = ("algo.learning_rate", &bc.learning_rate);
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
                let (action, legal) =
                    (columns.actions.read(), columns.observations.masks.map(Column::read));
                let (states, restart) =
                    (states.iter().map(|state| state.read()).collect(), 0.0 * action.sum());
                let now = network.forward(&Inputs::new(
                    columns.observations.read(),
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
                outputs.store(columns.measures, Tensor::concat(&measures));
                match columns.memory {
                    _ if learns => outputs.gradients(descent.optimizer, loss.batch_mean()),
                    Some([_, after]) => outputs.store(after, now.states[0]),
                    None => {}
                }
            })
        });

        Ok(Self {
            dataset: Dataset::new(&bc.dataset, bc.validation, context, &preprocessor.spaces),
            random: stream(context.seed, "minibatches"),
            measures: ["loss", if is_discrete { "accuracy" } else { "squared_error" }, "entropy"],
            means: [[f64::NAN; 3]; 2],
            columns,
            gradient,
            measure,
            descent,
        })
    }
}

impl Learner for Cloning {
    fn iterate(
        &mut self,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<()> {
        let (split, columns) = (self.dataset.get()?, &mut self.columns);
        let Split { demonstrations: data, training, validation } = split;
        if collector.statistics.need_samples() {
            columns.for_each_stack(split, |stack| collector.statistics.observe(stack));
            collector.statistics.publish(executor);
        }
        if let Some(probe) = &mut collector.probe {
            columns.for_each_stack(split, |stack| probe.observe(stack));
        }

        // Each sequence starts from the state that the weights gave it as the pass began.
        let states =
            columns.memory.map(|_| columns.sweep(executor, self.measure, data, training).0);
        let chunk = |&index: &usize| {
            (&training[index], states.as_ref().map_or(&[][..], |states| &states[index]))
        };
        let (mut order, mut tally, before) =
            (Vec::from_iter(0..training.len()), Tally::default(), collector.episodes.steps);
        order.shuffle(&mut self.random);

        self.descent.clear();
        for batch in order.chunks(columns.shape[0]) {
            columns.run(executor, self.gradient, data, batch.iter().map(chunk), &mut tally);
            self.descent.step(executor, clock)?;
            collector.episodes.steps = before + tally.1 as u64;
            clock.advance_to(collector.episodes.steps);
            if clock.remaining == 0.0 {
                break;
            }
        }
        collector.timeline.lap(Phase::Update);

        self.means =
            [tally.means(), columns.sweep(executor, self.measure, data, validation).1.means()];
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
        4 * self.columns.space.size() as u128 * self.columns.shape.iter().product::<usize>() as u128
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
