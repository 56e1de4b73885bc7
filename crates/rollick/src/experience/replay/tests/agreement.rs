//! Whatever the buffer gives is what the naive one would.

use rand::RngExt;
use rollick_state::{Random, stream};

use super::counter::{MASK_WIDTH, Rules};
use super::naive;
use super::session::{PLAIN_RULES, Session, plain_shape};
use crate::experience::replay::shape::ReplayShape;

#[test]
fn stacked_three_step_samples_equal_a_naive_buffers_past_the_wrap_around() {
    let shape = ReplayShape { frame_stack: 4, n_steps: 3, ..plain_shape() };
    let mut session = Session::new(shape, PLAIN_RULES, 0);
    for _ in 0..40 {
        session.assert_agreement();
        session.advance(1);
    }
}

fn any_session(random: &mut Random, may_remember: bool) -> Session {
    let has_memory = may_remember && random.random();
    let mut shape = ReplayShape {
        copies: random.random_range(1..=3),
        frame_stack: random.random_range(1..=4),
        mask_width: if random.random() { MASK_WIDTH } else { 0 },
        state_width: if has_memory { 3 } else { 0 },
        sequence_length: if has_memory { random.random_range(1..=5) } else { 1 },
        n_steps: random.random_range(1..=4),
        priority_exponent: random.random_bool(0.5).then_some(0.6),
        ..plain_shape()
    };
    shape.capacity = shape.min_capacity() + random.random_range(0..=6 * shape.copies);

    let rules = Rules {
        time_limit: [1, 3, 7, 1_000][random.random_range(0..4)],
        hazard: if random.random() { 0.2 } else { 0.0 },
        idles: random.random(),
        offers_masks: random.random(),
    };
    Session::new(shape, rules, random.random())
}

#[test]
fn any_buffer_equals_a_naive_one_through_restarts_and_reloads() {
    let mut random = stream(0, "shapes");
    for _ in 0..200 {
        let mut session = any_session(&mut random, true);
        session.advance(1);

        for _ in 0..60 {
            match random.random_range(0..20) {
                0 => session.restart(),
                1 => session.reload(),
                _ => session.advance(1),
            }
            assert!(!session.replay.is_empty(), "{:?} ran dry", session.naive.shape);
            session.assert_agreement();
        }
    }
}

#[test]
fn the_last_stretch_is_the_end_of_the_latest_episode_that_has_a_transition() {
    let mut random = stream(0, "stretches");
    for _ in 0..50 {
        let mut session = any_session(&mut random, false);
        assert!(session.replay.last_stretch(0, 5).slots.is_empty());

        for _ in 0..40 {
            session.advance(1);
            let Session { replay, naive, batch, .. } = &mut session;
            let (copy, max_len) = (naive.shape.copies - 1, random.random_range(1..12));
            let stretch = replay.last_stretch(copy, max_len);
            replay.fetch(&stretch.slots, batch);

            let acted_in = naive.episodes(copy).filter(|(episode, _)| !episode.actions.is_empty());
            let (episode, lost) = acted_in.last().unwrap();
            let end = episode.actions.len();
            let first = (end.saturating_sub(max_len)..).find(|&t| naive.can_show(t, lost)).unwrap();

            let seen = |&row: &u32| naive::seen(&naive.shape, &batch.observations, row as usize);
            let observations: Vec<_> = batch.rows.iter().map(seen).collect();
            assert_eq!(observations, episode.observations[first..end]);
            assert_eq!(batch.actions, episode.actions[first..].concat());
            assert_eq!(stretch.rewards, episode.rewards[first..]);
        }
    }
}

#[test]
fn fetching_any_slot_number_gives_a_row() {
    let mut session = Session::new(ReplayShape { frame_stack: 4, ..plain_shape() }, PLAIN_RULES, 0);
    let slots: Vec<_> = (0..20).chain([u32::MAX]).collect();
    for _ in 0..12 {
        session.replay.fetch(&slots, &mut session.batch);
        assert_eq!((session.batch.rows.len(), session.batch.observations.copies()), (21, 21));
        session.advance(1);
    }
}
