//! From the slots that were drawn to the rows of a minibatch.

use std::ops::Range;

use super::buffer::{Place, Replay};
use super::minibatch::Minibatch;
use super::ring::Slot;
use super::shape::ReplayShape;
use super::slot::{Exit, Header};

/// An n-step return, but for the value at its end.
pub(super) struct Lookahead<'a> {
    pub reward: f32,
    pub discount: f32,
    pub steps: usize,
    end: Slot<'a>,
}

impl Replay {
    /// Fills a prepared minibatch from its draws.
    pub(super) fn gather(&self, out: &mut Minibatch) {
        if self.shape.has_memory() {
            (0..out.draws.len()).for_each(|sequence| self.gather_sequence(sequence, out));
        } else {
            (0..out.draws.len()).for_each(|row| self.gather_single(row, out));
        }
        self.gather_observations(out);
    }

    /// Fills the observation of each row that has a source.
    pub(super) fn gather_observations(&self, out: &mut Minibatch) {
        let ReplayShape { frame_stack, mask_width, .. } = self.shape;
        for (field, values) in self.fields.leaves.iter().zip(out.observations.leaves_mut()) {
            self.gather_field(field, frame_stack, &out.sources, values.as_bytes_mut());
        }
        if mask_width > 0 {
            let masks = out.observations.masks_mut(mask_width);
            self.gather_field(&self.fields.mask, 1, &out.sources, masks);
        }
    }

    #[inline]
    pub(super) fn copy_action(&self, slot: Slot<'_>, row: usize, actions: &mut [f32]) {
        let action = &mut actions[row * self.shape.action_width..][..self.shape.action_width];
        bytemuck::cast_slice_mut(action).copy_from_slice(slot.field(&self.fields.action));
    }

    fn gather_single(&self, row: usize, out: &mut Minibatch) {
        let ((start, weight), bootstrap_row) = (out.draws[row], out.draws.len() + row);
        let ahead = self.gather_transition(self.slot(start), row, weight, out);

        out.rows[row] = row as u32;
        out.target_rows[row] = bootstrap_row as u32;
        out.bootstrap_rows[row] = bootstrap_row as u32;
        out.sources[row] = Some(start);
        out.sources[bootstrap_row] = Some(Place { index: ahead.end.index, ..start });
    }

    fn gather_sequence(&self, sequence: usize, out: &mut Minibatch) {
        let ReplayShape { sequence_length, state_width, action_width, .. } = self.shape;
        let ((start, weight), target_length) = (out.draws[sequence], self.shape.target_length());

        let state = &mut out.states[sequence * state_width..][..state_width];
        self.start_states[start.copy].recall(self.slot(start), state);

        for (step, slot) in self.slot(start).onwards().take(target_length).enumerate() {
            let row = sequence * target_length + step;
            out.target_rows[row] = row as u32;
            out.sources[row] = Some(Place { index: slot.index, ..start });
            match slot.header().age {
                0 => out.previous_actions[row * action_width..][..action_width].fill(0.0),
                _ => self.copy_action(slot.back(1), row, &mut out.previous_actions),
            }

            if step < sequence_length && slot.header().has_transition() {
                let ahead = self.gather_transition(slot, row, weight, out);
                out.rows[sequence * sequence_length + step] = row as u32;
                out.bootstrap_rows[row] = (row + ahead.steps) as u32;
            }
        }
    }

    #[inline]
    fn gather_transition<'a>(
        &self,
        slot: Slot<'a>,
        row: usize,
        weight: f32,
        out: &mut Minibatch,
    ) -> Lookahead<'a> {
        let ahead = self.look_ahead(slot, |_, own| (own.reward, own.exit == Exit::Terminal));
        self.copy_action(slot, row, &mut out.actions);
        out.rewards[row] = ahead.reward;
        out.discounts[row] = ahead.discount;
        out.rewarded_steps[row] = ahead.steps;
        out.weights[row] = weight;
        ahead
    }

    /// Follows up to n transitions, stopping at a termination or at the episode's last or newest
    /// observation. `outcome` gives the reward so many steps on, and whether that step terminates.
    #[inline]
    pub(super) fn look_ahead<'a>(
        &self,
        slot: Slot<'a>,
        outcome: impl Fn(usize, Header) -> (f32, bool),
    ) -> Lookahead<'a> {
        let mut ahead = Lookahead { reward: 0.0, discount: 1.0, steps: 0, end: slot };
        let mut has_ended = false;
        while ahead.steps < self.shape.n_steps && !has_ended && ahead.end.header().has_transition()
        {
            let reward;
            (reward, has_ended) = outcome(ahead.steps, ahead.end.header());
            ahead.reward += ahead.discount * reward;
            ahead.discount *= if has_ended { 0.0 } else { self.shape.gamma };
            ahead.steps += 1;
            ahead.end = ahead.end.next();
        }
        ahead
    }

    /// Stacks a field of each source's last `frames` slots, repeating an episode's first.
    fn gather_field(
        &self,
        field: &Range<usize>,
        frames: usize,
        sources: &[Option<Place>],
        out: &mut [u8],
    ) {
        for (stack, source) in out.chunks_exact_mut(frames * field.len()).zip(sources) {
            let Some(slot) = source.map(|place| self.slot(place)) else { continue };
            if frames == 1 {
                stack.copy_from_slice(slot.field(field));
                continue;
            }

            let earlier = slot.depth().min(slot.header().age as usize);
            for (frame, steps) in stack.chunks_exact_mut(field.len()).zip((0..frames).rev()) {
                frame.copy_from_slice(slot.back(steps.min(earlier)).field(field));
            }
        }
    }
}
