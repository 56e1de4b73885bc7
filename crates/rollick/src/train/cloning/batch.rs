//! Laying chunks of demonstrations out for the executor, and measuring them.

use rollick_env::{Batch, Space};
use rollick_graph::{Column, Executor, NO_ROW, Program, Rows, Values};

use crate::imitation::{Chunk, Demonstrations, Split};
use crate::learning::valid;
use crate::network::ObservationColumns;

/// Where a minibatch of chunks is laid out, as `[chunk][step]`.
pub(super) struct DemonstrationBatch {
    /// The chunks in a minibatch, and the rows in a chunk.
    pub shape: [usize; 2],
    pub space: Space,
    pub stacks: Batch,
    pub rows: Vec<u32>,
    pub observations: ObservationColumns,
    pub actions: Column,
    /// The actor's state before each row and after it, if it has one.
    pub memory: Option<[Column; 2]>,
    pub measures: Column,
}

/// Sums of the three measures, and the samples that they are over.
#[derive(Default)]
pub(super) struct Tally([f64; 3], pub usize);

impl Tally {
    pub fn means(&self) -> [f64; 3] {
        self.0.map(|sum| sum / self.1 as f64)
    }
}

impl DemonstrationBatch {
    /// Runs a program on some chunks, each with the state that it starts from, and tallies its rows.
    pub fn run<'a>(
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

        for row in valid(&self.rows) {
            let mut measures = [0.0; 3];
            executor.read_rows(self.measures, row, &mut measures);
            tally.0.iter_mut().zip(measures).for_each(|(sum, measure)| *sum += f64::from(measure));
            tally.1 += 1;
        }
    }

    /// Goes through the episodes in order, and gives the state that each chunk starts from.
    pub fn sweep(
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

    /// Shows `observe` what the policy sees of every training sample.
    pub fn for_each_stack(
        &mut self,
        Split { demonstrations, training, .. }: &Split,
        mut observe: impl FnMut(&Batch),
    ) {
        self.stacks.fit(&self.space, 1);
        for chunk in training {
            for row in chunk.rows.clone() {
                demonstrations.stack(chunk, row, &mut self.stacks, 0);
                observe(&self.stacks);
            }
        }
    }
}
