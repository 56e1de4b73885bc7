//! The single transitions behind sampled rewards, for bonuses that are paid on sampling.

use rollick_env::Outcome;

use super::buffer::{Place, Replay};
use super::minibatch::Minibatch;
use super::slot::Exit;
use super::stretch::Stretch;
use crate::learning::valid;

/// Transitions with both their ends. The caller owns it, and reuses it with one buffer.
#[derive(Default)]
pub struct Unrolled {
    /// Of n transitions, input row `i` is where one starts, and row `n + i` where it leads.
    pub table: Minibatch,
    pub steps: Vec<UnrolledStep>,
}

pub struct UnrolledStep {
    /// The reward that this transition has a part in, and the discount on that part.
    pub credit: (usize, f32),
    pub outcome: Outcome,
    pub copy: usize,
    index: usize,
}

impl Replay {
    /// Every transition in the n-step rewards of a minibatch that was just sampled.
    pub fn unroll(&self, minibatch: &Minibatch, out: &mut Unrolled) {
        let rows = valid(&minibatch.rows);
        let starts = rows.filter_map(|row| Some((row, minibatch.sources[row]?)));
        self.unroll_from(starts, |row| minibatch.rewarded_steps[row], out);
    }

    /// Every transition of a stretch.
    pub fn unroll_stretch(&self, stretch: &Stretch, out: &mut Unrolled) {
        let starts = stretch.slots.iter().map(|&number| self.place(number as usize));
        self.unroll_from(starts.enumerate(), |_| 1, out);
    }

    fn unroll_from(
        &self,
        starts: impl Iterator<Item = (usize, Place)>,
        steps: impl Fn(usize) -> usize,
        out: &mut Unrolled,
    ) {
        out.steps.clear();
        for (row, start) in starts {
            let mut discount = 1.0;
            for slot in self.slot(start).onwards().take(steps(row)) {
                let outcome = match slot.header().exit {
                    Exit::None => break,
                    Exit::Onward => Outcome::Continued,
                    Exit::Terminal => Outcome::Terminated,
                };
                let (credit, copy, index) = ((row, discount), start.copy, slot.index);
                out.steps.push(UnrolledStep { credit, outcome, copy, index });
                discount *= self.shape.gamma;
            }
        }

        let (table, count) = (&mut out.table, out.steps.len());
        table.prepare_inputs(&self.shape, 2 * count);
        for (row, &UnrolledStep { copy, index, .. }) in out.steps.iter().enumerate() {
            let slot = self.slot(Place { copy, index });
            self.copy_action(slot, row, &mut table.actions);
            table.sources[row] = Some(Place { copy, index });
            table.sources[count + row] = Some(Place { copy, index: slot.next().index });
        }
        self.gather_observations(table);
    }
}
