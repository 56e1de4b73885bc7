//! One copy's slots, of which the newest overwrites the oldest.

use std::iter;
use std::ops::Range;

use bytemuck::checked;
use rollick_state::{State, StateError};

use super::slot::Header;

pub struct Ring {
    capacity: usize,
    slot_bytes: usize,
    /// The slots that have been filled.
    bytes: Vec<u8>,
    len: usize,
    /// How many slots have been overwritten.
    evicted: u64,
    /// `evicted % capacity`, kept to spare sampling the division.
    oldest: usize,
}

/// A filled slot, from which its neighbours can be reached.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    ring: &'a Ring,
    pub index: usize,
}

impl Ring {
    pub fn new(capacity: usize, slot_bytes: usize) -> Self {
        Self { capacity, slot_bytes, bytes: Vec::new(), len: 0, evicted: 0, oldest: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_full(&self) -> bool {
        self.len == self.capacity
    }

    pub fn get(&self, index: usize) -> Option<Slot<'_>> {
        (index < self.len).then_some(Slot { ring: self, index })
    }

    /// The slot that has `depth` older ones.
    pub fn at_depth(&self, depth: usize) -> Slot<'_> {
        Slot { ring: self, index: self.wrap(self.oldest + depth) }
    }

    pub fn newest(&self) -> Option<Slot<'_>> {
        Some(self.at_depth(self.len.checked_sub(1)?))
    }

    /// Every slot, oldest first.
    pub fn slots(&self) -> impl Iterator<Item = Slot<'_>> {
        (0..self.len).map(|depth| self.at_depth(depth))
    }

    /// Adds a slot for the caller to fill, and returns its index.
    pub fn push(&mut self) -> usize {
        if self.is_full() {
            self.evicted += 1;
            self.oldest = self.wrap(self.oldest + 1);
        } else {
            self.reserve();
            self.len += 1;
            self.bytes.resize(self.len * self.slot_bytes, 0);
        }
        self.at_depth(self.len - 1).index
    }

    /// Replaces a slot's header, and lends out all its bytes.
    pub fn write(&mut self, index: usize, header: Header) -> &mut [u8] {
        let slot = &mut self.bytes[index * self.slot_bytes..][..self.slot_bytes];
        slot[..Header::BYTES].copy_from_slice(bytemuck::bytes_of(&header));
        slot
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_shaped("slots", &[self.len, self.slot_bytes], &self.bytes);
        state.put_one("evicted", self.evicted);
        state
    }

    /// Fills an empty ring. After an error it is not fit for use.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.len = (state.len_of::<u8>("slots")? / self.slot_bytes).min(self.capacity);
        state.expect_shape::<u8>("slots", &[self.len, self.slot_bytes])?;

        self.evicted = state.count("evicted")?;
        if self.evicted > 0 && !self.is_full() {
            return Err(state.error("evicted", "is out of range"));
        }
        self.oldest = (self.evicted % self.capacity as u64) as usize;

        self.reserve();
        self.bytes.resize(self.len * self.slot_bytes, 0);
        state.fill("slots", &mut self.bytes)?;
        if self.holds_episodes() { Ok(()) } else { Err(state.error("slots", "is inconsistent")) }
    }

    /// Whether every header is valid, and every transition leads to its episode's next slot.
    fn holds_episodes(&self) -> bool {
        let is_valid = |slot: Slot<'_>| {
            checked::try_pod_read_unaligned::<Header>(slot.field(&(0..Header::BYTES)))
                .is_ok_and(|header| (0.0..=f32::MAX).contains(&header.priority))
        };
        let follows_on = |slot: Slot<'_>| slot.header().age == slot.back(1).header().next_age();

        self.slots().all(is_valid)
            && self.slots().skip(1).all(follows_on)
            && self.newest().is_none_or(|slot| !slot.header().has_transition())
    }

    /// Claims all the addresses at once, so growing never copies. Pages come as they are written.
    fn reserve(&mut self) {
        self.bytes.reserve_exact(self.capacity * self.slot_bytes - self.bytes.len());
    }

    /// For an index below twice the capacity.
    fn wrap(&self, index: usize) -> usize {
        if index < self.capacity { index } else { index - self.capacity }
    }
}

impl<'a> Slot<'a> {
    #[inline]
    pub fn header(self) -> Header {
        checked::pod_read_unaligned(self.field(&(0..Header::BYTES)))
    }

    #[inline]
    pub fn field(self, field: &Range<usize>) -> &'a [u8] {
        let start = self.index * self.ring.slot_bytes;
        &self.ring.bytes[start + field.start..start + field.end]
    }

    /// The slot that this one's transition leads to.
    #[inline]
    pub fn next(self) -> Self {
        Self { index: self.ring.wrap(self.index + 1), ..self }
    }

    /// A later slot of its episode, at most [`Slot::steps_left`] steps away.
    pub fn ahead(self, steps: usize) -> Self {
        Self { index: self.ring.wrap(self.index + steps), ..self }
    }

    /// The transitions from here to its episode's last observation, or to the newest.
    pub fn steps_left(self) -> usize {
        // A later episode's slots are younger than their distance from here.
        let (age, newer) = (self.header().age as usize, self.ring.len - 1 - self.depth());
        let is_within =
            |steps| steps <= newer && self.ahead(steps).header().age as usize == age + steps;

        let bits = (0..).find(|bit| !is_within(1 << bit)).expect("the ring ends");
        let longer = |steps: usize, bit: u32| {
            if is_within(steps | 1 << bit) { steps | 1 << bit } else { steps }
        };
        (0..bits).rev().fold(0, longer)
    }

    /// An older slot, at most [`Slot::depth`] steps away.
    #[inline]
    pub fn back(self, steps: usize) -> Self {
        Self { index: self.ring.wrap(self.index + self.ring.capacity - steps), ..self }
    }

    /// This slot and the later ones of its episode.
    pub fn onwards(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |slot| slot.header().has_transition().then(|| slot.next()))
    }

    /// This slot and the older ones in the ring, newest first.
    pub fn backwards(self) -> impl Iterator<Item = Self> {
        (0..=self.depth()).map(move |steps| self.back(steps))
    }

    /// How many older slots the ring holds.
    #[inline]
    pub fn depth(self) -> usize {
        self.back(self.ring.oldest).index
    }

    /// How many slots were ever added before this one.
    pub fn serial(self) -> u64 {
        self.ring.evicted + self.depth() as u64
    }
}
