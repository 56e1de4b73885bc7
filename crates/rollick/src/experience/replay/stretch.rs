//! Reading an episode back in order, for methods that learn from its returns.

use super::buffer::{Place, Replay};
use super::minibatch::Minibatch;
use super::ring::Slot;

/// Consecutive transitions of one episode, oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stretch {
    /// Where they are, for [`Replay::fetch`].
    pub slots: Vec<u32>,
    /// The reward of each.
    pub rewards: Vec<f32>,
}

impl Replay {
    /// A copy's latest transitions, back to the start of the latest one's episode. There are at
    /// most `max_len`, and none whose frames have been overwritten.
    pub fn last_stretch(&self, copy: usize, max_len: usize) -> Stretch {
        let has_transition = |slot: &Slot<'_>| slot.header().has_transition();
        let newest_first = self.rings[copy].newest().into_iter().flat_map(Slot::backwards);
        let episode = newest_first
            .skip_while(|slot| !has_transition(slot))
            .take_while(|slot| has_transition(slot) && self.is_intact(*slot));

        let entry = |slot: Slot<'_>| {
            (self.number(Place { copy, index: slot.index }) as u32, slot.header().reward)
        };
        let (mut slots, mut rewards): (Vec<_>, Vec<_>) = episode.take(max_len).map(entry).unzip();
        slots.reverse();
        rewards.reverse();
        Stretch { slots, rewards }
    }

    /// Fills `observations`, `actions` and `rows` with a row for each slot.
    ///
    /// An overwritten slot gives what it holds now. One that does not exist leaves its row alone.
    pub fn fetch(&self, slots: &[u32], out: &mut Minibatch) {
        out.prepare_inputs(&self.shape, slots.len());
        out.rows.clear();
        out.rows.extend(0..slots.len() as u32);

        for (row, &number) in slots.iter().enumerate() {
            let place = self.place(number as usize);
            if let Some(slot) = self.rings.get(place.copy).and_then(|ring| ring.get(place.index)) {
                out.sources[row] = Some(place);
                self.copy_action(slot, row, &mut out.actions);
            }
        }
        self.gather_observations(out);
    }
}
