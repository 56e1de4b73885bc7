//! The loop of behaviour cloning: an update is one pass over the demonstrations.

use rand::seq::SliceRandom;
use rollick_env::{Batch, Space};
use rollick_graph::{
    Adam, Blueprint, Column, Element, Executor, NO_ROW, Program, Rows, Tensor, Values,
};
use rollick_state::{Random, State, StateError, stream};

use super::dataset::{Chunk, Split};
use super::demonstrations::Demonstrations;
use super::{Bc, Dataset};
use crate::config::Clock;
use crate::experience::Collector;
use crate::learning::Descent;
use crate::network::{ActorCritic, Inputs, Network, ObservationColumns};
use crate::run::{Histogram, Learner, Phase};
use crate::{Config, Metrics, Result};

pub struct Cloner {
    dataset: Dataset,
    desk: Desk,
    gradient: Program,
    measure: Program,
    descent: Descent,
    random: Random,
    /// The names of what is measured of each sample.
    measures: [&'static str; 3],
    /// Their means in the last pass, over the training samples and over the held-out ones.
    means: [[f64; 3]; 2],
}

/// Where a minibatch of chunks is laid out, as `[chunk][step]`.
struct Desk {
    /// The chunks in a minibatch, and the rows in a chunk.
    shape: [usize; 2],
    space: Space,
    stacks: Batch,
    rows: Vec<u32>,
    observations: ObservationColumns,
    actions: Column,
    /// The actor's state before each row and after it, if it has one.
    memory: Option<[Column; 2]>,
    measures: Column,
}

impl Cloner {
    pub fn declare(
        bc: &Bc,
        config: &Config,
        network: &ActorCritic,
        blueprint: &mut Blueprint,
    ) -> Self {
        let (senses, len) = (&network.senses, config.network.sequence_length());
        let chunks = ((bc.batch_size + len / 2) / len).max(1);
        let observations =
            ObservationColumns::declare(blueprint, &senses.input, senses.mask_width, chunks * len);
        let mut column = |width| blueprint.column(Element::F32, &[width], chunks * len);
        let states: Vec<_> = network.state_widths().into_iter().map(&mut column).collect();
        let desk = Desk {
            shape: [chunks, len],
            space: senses.input.clone(),
            stacks: Batch::default(),
            rows: Vec::new(),
            actions: column(senses.spaces.action.size()),
            memory: states.first().map(|&before| [before, column(before.shape().size())]),
            measures: column(3),
            observations,
        };

        let schedule = ("algo.learning_rate", bc.learning_rate.clone());
        let descent = Descent::declare(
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
                    (desk.actions.read(), desk.observations.masks.map(Column::read));
                let (states, restart) =
                    (states.iter().map(|state| state.read()).collect(), 0.0 * action.sum());
                let now =
                    network.forward(&Inputs::new(desk.observations.read(), legal, states, restart));

                let loss = bc.loss(&now, action, &senses.spaces.action);
                let error = (network.actions.to_env(now.policy.mode()) - action).square().sum();
                let fit = if is_discrete {
                    error.equal(0.0)
                } else {
                    error / action.shape().size() as f32
                };
                let measures = [loss, fit, now.policy.entropy()].map(Tensor::with_last_axis);
                outputs.store(desk.measures, Tensor::concat(&measures));
                match desk.memory {
                    _ if learns => outputs.gradients(descent.optimizer, loss.batch_mean()),
                    Some([_, after]) => outputs.store(after, now.states[0]),
                    None => {}
                }
            })
        });

        Self {
            dataset: Dataset::new(bc, config, &senses.spaces),
            random: stream(config.seed, "minibatches"),
            measures: ["loss", if is_discrete { "accuracy" } else { "squared_error" }, "entropy"],
            means: [[f64::NAN; 3]; 2],
            desk,
            gradient,
            measure,
            descent,
        }
    }
}

/// Sums of the three measures, and the samples that they are over.
#[derive(Default)]
struct Tally([f64; 3], usize);

impl Tally {
    fn means(&self) -> [f64; 3] {
        self.0.map(|sum| sum / self.1 as f64)
    }
}

impl Desk {
    /// Runs a program on some chunks, each with the state that it starts from, and tallies its rows.
    fn run<'a>(
        &mut self,
        executor: &mut dyn Executor,
        program: Program,
        data: &Demonstrations,
        chunks: impl Iterator<Item = (&'a Chunk, &'a [f32])>,
        tally: &mut Tally,
    ) {
        let ([most, len], width) = (self.shape, self.actions.shape().size());
        self.stacks.fit(&self.space, most * len);
        self.rows.clear();
        for (chunk, state) in chunks {
            let first = self.rows.len();
            chunk
                .rows
                .clone()
                .zip(first..)
                .for_each(|(row, place)| data.stack(chunk, row, &mut self.stacks, place));
            executor.write_rows(
                self.actions,
                first,
                Values::F32(&data.actions[chunk.rows.start * width..chunk.rows.end * width]),
            );
            self.memory
                .iter()
                .for_each(|[before, _]| executor.write_rows(*before, first, Values::F32(state)));
            self.rows.extend((first..first + chunk.rows.len()).map(|place| place as u32));
            self.rows.resize(first + len, NO_ROW);
        }
        self.observations.write(executor, 0, &self.stacks, 0..self.rows.len());
        executor.run(program, Rows::Indices(&self.rows));

        for &row in self.rows.iter().filter(|&&row| row != NO_ROW) {
            let mut measures = [0.0; 3];
            executor.read_rows(self.measures, row as usize, &mut measures);
            tally.0.iter_mut().zip(measures).for_each(|(sum, measure)| *sum += f64::from(measure));
            tally.1 += 1;
        }
    }

    /// Goes through the episodes in order, and gives the state that each chunk starts from.
    fn sweep(
        &mut self,
        executor: &mut dyn Executor,
        program: Program,
        data: &Demonstrations,
        chunks: &[Chunk],
    ) -> (Vec<Vec<f32>>, Tally) {
        let ([most, len], mut tally) = (self.shape, Tally::default());
        let mut states = vec![
            vec![0.0; self.memory.map_or(0, |[before, _]| before.shape().size())];
            chunks.len()
        ];
        let depth = |&index: &usize| {
            self.memory.map_or(0, |_| chunks[index].rows.start - chunks[index].origin)
        };
        let mut order: Vec<_> = (0..chunks.len()).collect();
        order.sort_by_key(depth);

        let batches: Vec<_> = order
            .chunk_by(|a, b| depth(a) == depth(b))
            .flat_map(|level| level.chunks(most))
            .collect();
        for batch in batches {
            self.run(
                executor,
                program,
                data,
                batch.iter().map(|&index| (&chunks[index], &states[index][..])),
                &mut tally,
            );
            let Some([_, after]) = self.memory else { continue };
            for (place, &index) in batch.iter().enumerate() {
                if chunks.get(index + 1).is_some_and(|next| next.origin == chunks[index].origin) {
                    executor.read_rows(after, (place + 1) * len - 1, &mut states[index + 1]);
                }
            }
        }
        (states, tally)
    }

    /// Gives the observation statistics every training sample.
    fn observe(
        &mut self,
        collector: &mut Collector,
        Split { demonstrations, training, .. }: &Split,
    ) {
        self.stacks.fit(&self.space, 1);
        for chunk in training {
            for row in chunk.rows.clone() {
                demonstrations.stack(chunk, row, &mut self.stacks, 0);
                collector.statistics.observe(&self.stacks);
            }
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
        let (split, desk) = (self.dataset.get()?, &mut self.desk);
        let Split { demonstrations: data, training, validation } = split;
        if collector.statistics.need_samples() {
            desk.observe(collector, split);
            collector.statistics.publish(executor);
        }

        // Each sequence starts from the state that the weights gave it as the pass began.
        let states = desk.memory.map(|_| desk.sweep(executor, self.measure, data, training).0);
        let chunk = |&index: &usize| {
            (&training[index], states.as_ref().map_or(&[][..], |states| &states[index]))
        };
        let (mut order, mut tally, before) =
            (Vec::from_iter(0..training.len()), Tally::default(), collector.episodes.steps);
        order.shuffle(&mut self.random);

        self.descent.clear();
        for batch in order.chunks(desk.shape[0]) {
            desk.run(executor, self.gradient, data, batch.iter().map(chunk), &mut tally);
            self.descent.step(executor, clock)?;
            collector.episodes.steps = before + tally.1 as u64;
            clock.advance_to(collector.episodes.steps);
            if clock.remaining == 0.0 {
                break;
            }
        }
        collector.timeline.lap(Phase::Update);

        self.means =
            [tally.means(), desk.sweep(executor, self.measure, data, validation).1.means()];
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
        4 * self.desk.space.size() as u128 * self.desk.shape.iter().product::<usize>() as u128
    }

    fn dataset(&mut self) -> Option<&mut Dataset> {
        Some(&mut self.dataset)
    }

    fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_streams("minibatch_stream", std::slice::from_ref(&self.random));
        state
    }

    fn restore(&mut self, _: &State<'_>) -> Result<(), StateError> {
        Ok(())
    }

    fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.fill_streams("minibatch_stream", std::slice::from_mut(&mut self.random))
    }
}
