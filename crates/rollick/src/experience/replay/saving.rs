//! The buffer in a checkpoint. Counts and the sum tree are not stored, but follow from the slots.

use rollick_state::{State, StateError};

use super::buffer::{Place, Replay};

/// Where a learner's state has the replay, if it has one.
pub const REPLAY: &str = "replay";

const CHANGED: &str = "shows that the replay buffer was saved under another value of this setting; \
                       set it back, or leave the buffer out";

impl Replay {
    /// The buffer's contents, borrowed. A buffer that was never used gives an empty state.
    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        if self.rings.iter().all(|ring| ring.newest().is_none()) {
            return state;
        }

        for (name, value) in self.fixed_settings() {
            state.put_one(name, value);
        }
        state.put_one("largest_priority", self.largest_priority);
        for (copy, (ring, states)) in self.rings.iter().zip(&self.start_states).enumerate() {
            state.put_child(&format!("rings.{copy}"), ring.save());
            state.put_child(&format!("states.{copy}"), states.save());
        }
        state
    }

    /// Takes what [`Replay::save`] gave. An empty state, or an error, leaves the buffer empty.
    ///
    /// `n_steps`, `gamma` and `priority_exponent` may differ from those it was saved under.
    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        // The old contents go first, so that two buffers are never held.
        *self = Self::new(self.shape.clone());
        if !state.is_empty() {
            *self = Self::new(self.shape.clone()).filled_from(state)?;
        }
        Ok(())
    }

    fn filled_from(mut self, state: &State<'_>) -> Result<Self, StateError> {
        for (name, value) in self.fixed_settings() {
            if state.get_one::<u64>(name)? != value {
                return Err(state.error(name, CHANGED));
            }
        }

        self.largest_priority = state.get_one("largest_priority")?;
        if !(1.0..=f32::MAX).contains(&self.largest_priority) {
            return Err(state.error("largest_priority", "is out of range"));
        }

        for copy in 0..self.shape.copies {
            self.rings[copy].restore(&state.child(&format!("rings.{copy}")))?;
            self.start_states[copy].restore(&state.child(&format!("states.{copy}")))?;
            (0..self.rings[copy].len()).for_each(|index| self.admit(Place { copy, index }));
        }
        Ok(self)
    }

    /// The settings that decide where everything is stored.
    fn fixed_settings(&self) -> [(&'static str, u64); 6] {
        let shape = &self.shape;
        let settings = [
            ("copies", shape.copies),
            ("capacity", shape.capacity),
            ("sequence_length", shape.sequence_length),
            ("mask_width", shape.mask_width),
            ("action_width", shape.action_width),
            ("state_width", shape.state_width),
        ];
        settings.map(|(name, value)| (name, value as u64))
    }
}
