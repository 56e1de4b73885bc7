//! One pass over the demonstrations.

use rand::seq::SliceRandom;
use rollick_env::Batch;
use rollick_graph::{Adam, Column, Element, Executor, Outputs, Program, Tensor};
use rollick_state::{Random, State, StateError, stream};

use super::batch::{DemonstrationBatch, Tally};
use crate::Result;
use crate::algorithm::tables::Bc;
use crate::experience::Collector;
use crate::imitation::{Dataset, Split};
use crate::learning::{OptimizerConfig, ScheduledOptimizer};
use crate::log::{Histogram, Metrics, Phase};
use crate::network::{ActorCritic, Builder, Encoded, Inputs, Network, ObservationColumns};
use crate::settings::Clock;
use crate::train::terms::{Observations, Terms, stochastic};
use crate::train::{Learner, Plan, UpdateStage};

pub struct Cloning {
    dataset: Dataset,
    columns: DemonstrationBatch,
    gradient: Program,
    measure: Program,
    descent: ScheduledOptimizer,
    terms: Terms,
    random: Random,
    /// The names of what is measured of each sample.
    measures: [&'static str; 3],
    /// Their means in the last pass, over the training samples and over the held-out ones.
    means: [[f64; 3]; 2],
}

impl Cloning {
    pub fn declare(bc: &Bc, plan: Plan<'_>, builder: &mut Builder<'_>) -> Result<Self> {
        let Plan { context, spec, preprocessor, .. } = plan;
        let network = ActorCritic::declare(builder, spec, preprocessor.clone())?;
        bc.check_actions(&network)?;

        let len = context.network.sequence_length();
        let chunks = ((bc.batch_size + len / 2) / len).max(1);
        let fields =
            [Observations::fields(preprocessor, false), stochastic::fields(&network, false)];
        let terms = Terms::declare(builder, plan, &fields.concat(), chunks * len)?;
        let mut weights = vec![network.actor_weights];
        weights.extend(terms.iter().filter_map(|term| term.weights));

        let blueprint = &mut *builder.blueprint;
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
            &weights,
            OptimizerConfig::or(plan.optimizer, Adam::default().into()),
            schedule,
        );
        let is_discrete = network.actions.is_discrete();
        let [gradient, measure] = [true, false].map(|learns| {
            blueprint.sequence_program(chunks, len, |outputs| {
                let (action, legal) =
                    (columns.actions.read(), columns.observations.masks.map(Column::read));
                let (states, restart) =
                    (states.iter().map(|state| state.read()).collect(), 0.0 * action.sum());
                let inputs = Inputs::new(columns.observations.read(), legal, states, restart);
                let inputs = preprocessor.encode(&inputs);
                let now = network.predict(&inputs);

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
                    _ if learns => {
                        let total = with_terms(outputs, &terms, (&network, &inputs), action, loss);
                        outputs.gradients(descent.optimizer, total);
                    }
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
            terms,
        })
    }

    /// One pass over the demonstrations.
    fn epoch(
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
        self.terms.clear(executor);
        let mut stepped = Ok(());
        for batch in order.chunks(columns.shape[0]) {
            self.terms.set_progress(executor, clock);
            self.terms.draw_noise(executor, batch.len() * columns.shape[1]);
            columns.run(executor, self.gradient, data, batch.iter().map(chunk), &mut tally);
            stepped = self.descent.step(executor, clock);
            collector.episodes.steps = before + tally.1 as u64;
            clock.advance_to(collector.episodes.steps);
            if stepped.is_err() || clock.remaining == 0.0 {
                break;
            }
        }
        self.terms.conclude(executor, stepped)?;
        collector.timeline.lap(Phase::Update);

        self.means =
            [tally.means(), columns.sweep(executor, self.measure, data, validation).1.means()];
        collector.timeline.lap(Phase::Evaluate);
        Ok(())
    }
}

/// The mean loss of a batch. A term called `policy` replaces `own`, and any other adds to it.
fn with_terms(
    outputs: &mut Outputs<'_>,
    terms: &Terms,
    (network, inputs): (&ActorCritic, &Encoded),
    action: Tensor,
    own: Tensor,
) -> Tensor {
    let observations = Observations::new(&network.preprocessor, inputs);
    let raw = network.actions.to_raw(action);
    let read = |field: &str, arguments: &[Tensor]| match field {
        "action" => raw,
        "log_prob" => network.predict(inputs).policy.log_prob(raw),
        _ => stochastic::read(network, &observations, field, arguments),
    };

    let means = terms.iter().map(|term| {
        let mean = term.of(read).batch_mean();
        term.track(outputs, mean);
        mean
    });
    let own = terms.named("policy").is_none().then(|| own.batch_mean());
    own.into_iter().chain(means).sum()
}

impl Learner for Cloning {
    fn advance(
        &mut self,
        stage: UpdateStage,
        collector: &mut Collector,
        executor: &mut dyn Executor,
        clock: &mut Clock,
    ) -> Result<UpdateStage> {
        match stage {
            UpdateStage::Learn => self.epoch(collector, executor, clock).map(|()| UpdateStage::End),
            _ => Ok(UpdateStage::Learn),
        }
    }

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        self.terms.report(executor, metrics);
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
        self.terms.save_stream(&mut state);
        self.dataset.checksum.save(&mut state);
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.dataset.checksum.restore(state)
    }

    fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.terms.restore_stream(state)?;
        state.fill_stream("minibatch_stream", &mut self.random)
    }
}
