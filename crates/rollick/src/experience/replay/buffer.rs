//! The buffer, and how experience enters and leaves it.

use rollick_env::{Batch, Outcome, Step};

use super::priorities::Priorities;
use super::ring::{Ring, Slot};
use super::shape::ReplayShape;
use super::slot::{Exit, Fields, Header};
use super::start_states::StartStates;

/// The latest experience of every copy of an environment.
pub struct Replay {
    pub(super) shape: ReplayShape,
    pub(super) fields: Fields,
    pub(super) rings: Vec<Ring>,
    pub(super) start_states: Vec<StartStates>,
    pub(super) priorities: Option<Priorities>,
    /// What new transitions get, so that each is soon drawn.
    pub(super) largest_priority: f32,
    transitions: usize,
    /// The slots at which a sequence can be sampled.
    starts: usize,
}

/// Where a slot is.
#[derive(Clone, Copy)]
pub struct Place {
    pub copy: usize,
    pub index: usize,
}

impl Replay {
    /// An empty buffer. It takes up memory as it is filled.
    pub fn new(shape: ReplayShape) -> Self {
        assert!(shape.has_memory() || shape.sequence_length == 1, "sequences need memory");

        let fields = Fields::new(&shape);
        let ring = |_| Ring::new(shape.ring_capacity(), fields.slot_bytes());
        Self {
            rings: (0..shape.copies).map(ring).collect(),
            start_states: (0..shape.copies).map(|_| StartStates::new(&shape)).collect(),
            priorities: shape.priority_exponent.map(|power| Priorities::new(shape.capacity, power)),
            largest_priority: 1.0,
            transitions: 0,
            starts: 0,
            fields,
            shape,
        }
    }

    /// The memory of the buffer when it is full.
    pub fn planned_bytes(&self) -> u128 {
        let slots = self.shape.ring_capacity() * self.shape.copies;
        slots as u128 * self.fields.slot_bytes() as u128
            + self.start_states.iter().map(StartStates::planned_bytes).sum::<u128>()
            + self.priorities.as_ref().map_or(0, Priorities::planned_bytes)
    }

    /// The stored transitions.
    pub fn len(&self) -> usize {
        self.transitions
    }

    /// Whether there is nothing to sample.
    pub fn is_empty(&self) -> bool {
        self.starts == 0
    }

    /// Starts an episode in every copy. Open ones end as truncated at their newest observation.
    pub fn begin(&mut self, observations: &Batch) {
        let capacities = self.shape.min_capacity()..=ReplayShape::MAX_CAPACITY;
        assert!(capacities.contains(&self.shape.capacity), "the capacity is not in {capacities:?}");

        (0..self.shape.copies).for_each(|copy| self.begin_episode(copy, observations));
    }

    /// Adds one step of all copies. The slices are `[copy][number]`, and `states_after` is the
    /// recurrent state before each copy's next observation.
    ///
    /// A copy with no observation yet, as after an empty restore, begins at its next one.
    pub fn record(&mut self, actions: &[f32], rewards: &[f32], states_after: &[f32], step: &Step) {
        let ReplayShape { action_width, state_width, .. } = self.shape;

        for (copy, &outcome) in step.outcomes.iter().enumerate() {
            let Some(from) = self.rings[copy].newest().filter(|_| outcome != Outcome::Idle) else {
                self.begin_episode(copy, &step.observations);
                continue;
            };

            let header = Header {
                age: from.header().age,
                exit: if outcome == Outcome::Terminated { Exit::Terminal } else { Exit::Onward },
                reward: rewards[copy],
                priority: self.largest_priority,
            };
            let action = &actions[copy * action_width..][..action_width];
            self.add_transition(Place { copy, index: from.index }, header, action);

            let age = header.next_age();
            if outcome.is_ending() {
                self.add_observation(copy, age, &step.final_observations);
                self.add_observation(copy, 0, &step.observations);
            } else {
                self.add_observation(copy, age, &step.observations);
                self.keep_state(copy, &states_after[copy * state_width..][..state_width]);
            }
        }
    }

    #[inline]
    pub(super) fn slot(&self, Place { copy, index }: Place) -> Slot<'_> {
        self.rings[copy].get(index).expect("the slot has been filled")
    }

    /// A slot's number among those of all copies.
    pub(super) fn number(&self, Place { copy, index }: Place) -> usize {
        copy * self.shape.ring_capacity() + index
    }

    pub(super) fn place(&self, number: usize) -> Place {
        let ring = self.shape.ring_capacity();
        Place { copy: number / ring, index: number % ring }
    }

    /// Whether a sequence can be sampled from this slot on.
    #[inline]
    pub(super) fn is_start(&self, slot: Slot<'_>) -> bool {
        let header = slot.header();
        header.has_transition() && self.is_cut_at(header.age) && self.is_intact(slot)
    }

    /// Whether the earlier slots that this one reads are still there.
    #[inline]
    pub(super) fn is_intact(&self, slot: Slot<'_>) -> bool {
        slot.depth() >= self.history_of(slot)
    }

    /// Enters a slot's transition in the counts and the priorities.
    pub(super) fn admit(&mut self, place: Place) {
        let (slot, number) = (self.slot(place), self.number(place));
        let (header, is_start) = (slot.header(), self.is_start(slot));

        self.transitions += usize::from(header.has_transition());
        self.starts += usize::from(is_start);
        if is_start && let Some(priorities) = &mut self.priorities {
            priorities.set(number, header.priority);
        }
    }

    fn begin_episode(&mut self, copy: usize, observations: &Batch) {
        // A first observation that was never acted on is of no use, so its slot is taken over.
        match self.rings[copy].newest().filter(|slot| slot.header().age == 0) {
            Some(Slot { index, .. }) => self.observe(Place { copy, index }, 0, observations),
            None => self.add_observation(copy, 0, observations),
        }
    }

    fn add_transition(&mut self, place: Place, header: Header, action: &[f32]) {
        let slot = self.rings[place.copy].write(place.index, header);
        slot[self.fields.action.clone()].copy_from_slice(bytemuck::cast_slice(action));
        self.admit(place);
    }

    fn add_observation(&mut self, copy: usize, age: u32, observations: &Batch) {
        if self.rings[copy].is_full() {
            self.retire_oldest(copy);
        }
        let index = self.rings[copy].push();
        self.observe(Place { copy, index }, age, observations);
    }

    fn observe(&mut self, place: Place, age: u32, observations: &Batch) {
        let slot = self.rings[place.copy].write(place.index, Header::waiting(age));
        self.fields.write_observation(slot, observations, place.copy);
    }

    /// Keeps the state before a copy's newest observation, if a sequence will start there.
    fn keep_state(&mut self, copy: usize, state: &[f32]) {
        let newest = self.rings[copy].newest().expect("an observation was just added");
        if self.shape.has_memory() && self.is_cut_at(newest.header().age) {
            self.start_states[copy].keep(newest, state);
        }
    }

    /// Gives up a copy's oldest slot, and every sequence that reads it.
    fn retire_oldest(&mut self, copy: usize) {
        let ring = &self.rings[copy];
        self.transitions -= usize::from(ring.at_depth(0).header().has_transition());

        for slot in ring.slots().take(self.shape.history() + 1) {
            if self.is_start(slot) && self.history_of(slot) == slot.depth() {
                let number = self.number(Place { copy, index: slot.index });
                self.starts -= 1;
                if let Some(priorities) = &mut self.priorities {
                    priorities.remove(number);
                }
            }
        }
    }

    #[inline]
    fn is_cut_at(&self, age: u32) -> bool {
        !self.shape.has_memory() || (age as usize).is_multiple_of(self.shape.sequence_length)
    }

    #[inline]
    fn history_of(&self, slot: Slot<'_>) -> usize {
        self.shape.history().min(slot.header().age as usize)
    }
}
