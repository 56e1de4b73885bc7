//! Choosing the sequences of a minibatch, uniformly or by priority.

use std::iter;

use rand::RngExt;
use rollick_graph::NO_ROW;
use rollick_state::Random;

use super::buffer::{Place, Replay};
use super::minibatch::Minibatch;
use super::priorities::Priorities;
use super::ring::Ring;
use super::slot::Header;

/// Keeps a sequence with no error within reach.
const PRIORITY_FLOOR: f32 = 1e-6;

impl Replay {
    /// Draws sequences with replacement. `beta` is the exponent of their importance weights.
    #[track_caller]
    pub fn sample(&self, random: &mut Random, sequences: usize, beta: f64, out: &mut Minibatch) {
        assert!(!self.is_empty(), "there is nothing to sample");
        out.prepare(&self.shape, sequences);

        match &self.priorities {
            None => out.draws.extend(self.starts(random).take(sequences).map(|start| (start, 1.0))),
            Some(priorities) => {
                let starts = priorities.draws(random).map(|number| (self.place(number), 1.0));
                out.draws.extend(starts.take(sequences));
                self.weigh(priorities, beta, &mut out.draws);
            }
        }
        self.gather(out);
    }

    /// Gives each sequence of a sampled minibatch the mean of its `errors`, which are |TD error|
    /// by input row. A mean that is not finite changes nothing.
    pub fn update_priorities(&mut self, minibatch: &Minibatch, errors: &[f32]) {
        if self.priorities.is_none() {
            return;
        }

        let sequences = minibatch.rows.chunks(self.shape.sequence_length);
        for (&(start, _), rows) in minibatch.draws.iter().zip(sequences) {
            let rows = &rows[..rows.partition_point(|&row| row != NO_ROW)];
            let total: f32 = rows.iter().map(|&row| errors[row as usize].abs()).sum();
            let priority = total / rows.len() as f32 + PRIORITY_FLOOR;

            // Steps that were recorded since the sample may have retired the slot.
            if priority.is_finite() && self.is_start(self.slot(start)) {
                self.prioritize(start, priority);
            }
        }
    }

    /// Uniform draws without end, by rejection. About one slot in every sequence's length is a
    /// start, so the expected cost for each row is constant.
    fn starts(&self, random: &mut Random) -> impl Iterator<Item = Place> {
        let longest = self.rings.iter().map(Ring::len).max().unwrap_or(0);
        let mut below = move |end: usize| random.random_range(0..end as u32) as usize;

        iter::repeat_with(move || Place { copy: below(self.rings.len()), index: below(longest) })
            .filter(|place| {
                self.rings[place.copy].get(place.index).is_some_and(|slot| self.is_start(slot))
            })
    }

    /// (nP)^−β over its largest value in the batch, in which n and the total mass cancel.
    fn weigh(&self, priorities: &Priorities, beta: f64, draws: &mut [(Place, f32)]) {
        let mass = |start: Place| priorities.mass(self.number(start));
        let least = draws.iter().map(|&(start, _)| mass(start)).fold(f64::INFINITY, f64::min);
        for (start, weight) in draws {
            *weight = ((least / mass(*start)) as f32).powf(beta as f32);
        }
    }

    fn prioritize(&mut self, start: Place, priority: f32) {
        let (header, number) = (self.slot(start).header(), self.number(start));
        self.rings[start.copy].write(start.index, Header { priority, ..header });
        self.largest_priority = self.largest_priority.max(priority);
        if let Some(priorities) = &mut self.priorities {
            priorities.set(number, priority);
        }
    }
}
