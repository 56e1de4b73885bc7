//! Running normalisation of observations.

use std::ops::Range;

use rollick_env::{Batch, Values};
use rollick_graph::Executor;
use rollick_state::{State, StateError};

use super::moments::Moments;
use crate::network::Standardizer;

/// Gathers statistics as observations arrive. The network sees them only when they are published,
/// so that a rollout is collected and trained on under the same ones.
pub struct ObservationStatistics {
    pub min_deviation: f64,
    leaves: Vec<(Standardizer, Moments)>,
    buffer: Vec<f32>,
    /// Whether the program keeps the statistics, so that none are gathered here.
    are_supplied: bool,
}

impl ObservationStatistics {
    pub fn new(standardizers: impl Iterator<Item = Standardizer>) -> Self {
        let leaves = standardizers.map(|leaf| (leaf, Moments::new(leaf.mean.shape().size())));
        Self {
            min_deviation: 0.0,
            leaves: leaves.collect(),
            buffer: Vec::new(),
            are_supplied: false,
        }
    }

    /// Whether there is something to normalise, and nothing yet to do it by.
    pub fn need_samples(&self) -> bool {
        self.leaves.iter().any(|(_, moments)| moments.is_empty())
    }

    pub fn observe(&mut self, batch: &Batch) {
        if !self.are_supplied {
            self.observe_some(batch, 0..batch.copies());
        }
    }

    pub fn observe_some(&mut self, batch: &Batch, copies: Range<usize>) {
        for (standardizer, moments) in &mut self.leaves {
            let span = batch.span(standardizer.leaf, copies.clone());
            match &batch.leaves()[standardizer.leaf] {
                Values::Bytes(bytes) => moments.add_runs(&bytes[span], standardizer.run),
                Values::Floats(floats) => moments.add_runs(&floats[span], standardizer.run),
            }
        }
    }

    /// Goes on from the statistics that the network has, as if they came from `count` samples.
    pub fn adopt(&mut self, executor: &dyn Executor, count: u64) {
        for (Standardizer { mean, deviation, .. }, moments) in &mut self.leaves {
            moments.assume(count, &executor.to_vec(*mean), &executor.to_vec(*deviation));
        }
    }

    /// Starts from statistics that change nothing, as if they came from `count` samples.
    pub fn start_neutral(&mut self, executor: &mut dyn Executor, count: u64) {
        for (Standardizer { deviation, .. }, _) in &self.leaves {
            executor.write(*deviation, &vec![1.0; deviation.shape().size()]);
        }
        self.adopt(executor, count);
    }

    /// The numbers in all means.
    pub fn width(&self) -> usize {
        self.leaves.iter().map(|(_, moments)| moments.means().len()).sum()
    }

    /// Takes the program's statistics of each leaf in turn, and gathers none from now on.
    pub fn supply(
        &mut self,
        executor: &mut dyn Executor,
        [mut means, mut deviations]: [&[f32]; 2],
        count: u64,
    ) {
        self.are_supplied = true;
        for (standardizer, moments) in &mut self.leaves {
            let [means, deviations] = [&mut means, &mut deviations]
                .map(|rest| rest.split_off(..moments.means().len()).expect("`width` numbers"));
            moments.assume(count, means, deviations);
            executor.write(standardizer.mean, means);
            executor.write(standardizer.deviation, deviations);
        }
    }

    /// Tells the network whether its observations are normalised already.
    pub fn bypass(&self, executor: &mut dyn Executor, is_bypassed: bool) {
        self.leaves.iter().for_each(|(own, _)| own.bypass(executor, is_bypassed));
    }

    pub fn publish(&mut self, executor: &mut dyn Executor) {
        if self.are_supplied {
            return;
        }
        for (standardizer, moments) in &self.leaves {
            let width = moments.means().len();
            self.buffer.clear();
            self.buffer.extend(moments.means().iter().map(|&mean| mean as f32));
            self.buffer.extend(moments.deviations().map(|own| own.max(self.min_deviation) as f32));

            executor.write(standardizer.mean, &self.buffer[..width]);
            executor.write(standardizer.deviation, &self.buffer[width..]);
        }
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        for (standardizer, moments) in &self.leaves {
            state.put_child(&standardizer.leaf.to_string(), moments.save());
        }
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        let mut leaves = self.leaves.iter_mut();
        leaves.try_for_each(|(standardizer, moments)| {
            moments.restore(&state.child(&standardizer.leaf.to_string()))
        })
    }
}
