//! Gives sampled sequences other goals, which their episodes did reach.

use rand::RngExt;
use rollick_env::{GoalOutcomes, Values};
use rollick_state::Random;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::buffer::{Place, Replay};
use super::minibatch::Minibatch;
use super::ring::Slot;
use super::slot::Exit;

/// Which of an episode's achieved goals becomes the desired one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GoalSelection {
    /// That of the sampled step, or of a later one.
    Future,
    /// That of the last step.
    Final,
    /// That of any step.
    Episode,
}

/// The sequences of a minibatch that have new goals. The caller owns it, and reuses it.
pub struct Relabelling {
    /// The leaves of the achieved and the desired goal.
    leaves: [usize; 2],
    sequences: Vec<usize>,
    /// For each of their transitions, what it achieved and what is now desired, as stored.
    pairs: [Vec<u8>; 2],
}

impl Relabelling {
    /// The two leaves have the same size and storage.
    pub fn new(leaves: [usize; 2]) -> Self {
        Self { leaves, sequences: Vec::new(), pairs: Default::default() }
    }

    /// The achieved and the desired goals, if there are any.
    pub fn goals(&self, batch: &Minibatch) -> Option<[Values; 2]> {
        let typed = |bytes: &Vec<u8>| match batch.observations.leaves()[self.leaves[0]] {
            Values::Bytes(_) => Values::Bytes(bytes.clone()),
            Values::Floats(_) => Values::Floats(bytemuck::pod_collect_to_vec(bytes)),
        };
        (!self.sequences.is_empty()).then(|| self.pairs.each_ref().map(typed))
    }
}

impl Replay {
    /// Changes the goal in the observations of each sequence, with the given chance.
    pub fn change_goals(
        &self,
        random: &mut Random,
        (selection, chance): (GoalSelection, f64),
        batch: &mut Minibatch,
        out: &mut Relabelling,
    ) {
        let achieved = &self.fields.leaves[out.leaves[0]];
        let desired = batch.observations.leaves_mut()[out.leaves[1]].as_bytes_mut();
        let row_bytes = achieved.len() * self.shape.frame_stack;
        out.sequences.clear();
        out.pairs.iter_mut().for_each(Vec::clear);

        for (sequence, &(start, _)) in batch.draws.iter().enumerate() {
            if !random.random_bool(chance) {
                continue;
            }
            let goal = select(self.slot(start), selection, random).field(achieved);
            for slot in self.rewarded_transitions(start) {
                out.pairs[0].extend_from_slice(slot.next().field(achieved));
                out.pairs[1].extend_from_slice(goal);
            }
            for row in self.shape.rows_of(sequence, batch.draws.len()) {
                let frames = desired[row * row_bytes..][..row_bytes].chunks_mut(goal.len());
                frames.for_each(|frame| frame.copy_from_slice(goal));
            }
            out.sequences.push(sequence);
        }
    }

    /// Gives those sequences the n-step returns that follow from the outcomes of their goals.
    pub fn change_returns(&self, changed: &Relabelling, new: &GoalOutcomes, batch: &mut Minibatch) {
        let mut first = 0;
        for &sequence in &changed.sequences {
            let transitions = || self.rewarded_transitions(batch.draws[sequence].0);
            for (step, slot) in transitions().take(self.shape.sequence_length).enumerate() {
                let ahead = self.look_ahead(slot, |steps, header| {
                    let index = first + step + steps;
                    let is_terminal = new.terminated.as_ref().map(|flags| flags[index]);
                    (new.rewards[index], is_terminal.unwrap_or(header.exit == Exit::Terminal))
                });
                let row = sequence * self.shape.target_length() + step;
                (batch.rewards[row], batch.discounts[row]) = (ahead.reward, ahead.discount);
                batch.rewarded_steps[row] = ahead.steps;
            }
            first += transitions().count();
        }
    }

    /// The transitions that have a part in the returns of a sequence.
    fn rewarded_transitions(&self, start: Place) -> impl Iterator<Item = Slot<'_>> {
        let onwards = self.slot(start).onwards().filter(|slot| slot.header().has_transition());
        onwards.take(self.shape.sequence_length + self.shape.n_steps - 1)
    }
}

/// The observation whose achieved goal is taken. An open episode ends at its newest one.
fn select<'a>(start: Slot<'a>, selection: GoalSelection, random: &mut Random) -> Slot<'a> {
    let later = start.steps_left();
    let earlier = match selection {
        GoalSelection::Final => return start.ahead(later),
        GoalSelection::Future => 0,
        GoalSelection::Episode => start.depth().min(start.header().age as usize),
    };
    start.back(earlier).ahead(random.random_range(1..=earlier + later))
}
