//! Restoring from sound, changed and damaged states.

use rand::RngExt;
use rollick_state::State;

use super::counter::Rules;
use super::session::{PLAIN_RULES, Session, plain_shape};
use crate::experience::replay::buffer::Replay;
use crate::experience::replay::shape::ReplayShape;

fn rich_shape() -> ReplayShape {
    ReplayShape {
        frame_stack: 2,
        state_width: 2,
        sequence_length: 2,
        n_steps: 2,
        priority_exponent: Some(0.6),
        ..plain_shape()
    }
}

fn after(steps: usize) -> Session {
    let rules = Rules { time_limit: 5, hazard: 0.1, ..PLAIN_RULES };
    let mut session = Session::new(rich_shape(), rules, 0);
    session.advance(steps);
    session
}

#[test]
fn a_buffer_that_is_reloaded_at_every_step_samples_the_same_to_the_bit() {
    let history = |reloads: bool| {
        let mut session = after(1);
        let step = |_| {
            let sequences = session.sample(8, 0.6);
            let errors: Vec<f32> = (0..32).map(|_| session.random.random_range(0.0..9.0)).collect();
            session.replay.update_priorities(&session.batch, &errors);
            if reloads {
                session.reload();
            }
            session.advance(1);
            (sequences, session.batch.weights.iter().step_by(4).copied().collect::<Vec<_>>())
        };
        ((0..100).map(step).collect::<Vec<_>>(), session.replay.save().into_owned())
    };
    assert_eq!(history(true), history(false));
}

#[test]
fn only_the_filled_slots_are_saved() {
    let mut session = Session::new(plain_shape(), PLAIN_RULES, 0);
    session.advance(2);

    // A header, an action, three bytes and two floats.
    session.replay.save().expect_shape::<u8>("rings.0.slots", &[3, 16 + 8 + 3 + 8]).unwrap();
    assert!(Replay::new(plain_shape()).save().is_empty());
}

#[test]
fn an_empty_state_empties_the_buffer_and_recording_goes_on() {
    let mut session = Session::new(plain_shape(), PLAIN_RULES, 0);
    session.advance(10);
    session.replay.restore(&State::default()).unwrap();
    assert_eq!((session.replay.len(), session.replay.is_empty()), (0, true));

    session.advance(2);
    assert_eq!(session.replay.len(), 2);
    session.draw(10, 0.0);
}

#[test]
fn returns_follow_a_new_horizon_and_discount() {
    let mut session = after(20);
    session.naive.shape = ReplayShape { n_steps: 4, gamma: 0.25, ..rich_shape() };
    session.reload();
    session.assert_agreement();
}

#[test]
fn a_change_of_layout_is_refused_by_name() {
    let session = after(20);
    let changes = [
        ("copies", ReplayShape { copies: 1, ..rich_shape() }),
        ("capacity", ReplayShape { capacity: 100, ..rich_shape() }),
        ("sequence_length", ReplayShape { sequence_length: 3, ..rich_shape() }),
        ("mask_width", ReplayShape { mask_width: 3, ..rich_shape() }),
    ];
    for (name, shape) in changes {
        let error = Replay::new(shape).restore(&session.replay.save()).unwrap_err();
        assert!(error.to_string().contains(&format!("{name:?}")), "{error}");
    }
}

/// The state with one array replaced by what `put` adds.
fn with<'a>(state: &State<'a>, name: &str, put: impl FnOnce(&mut State<'a>)) -> State<'a> {
    let mut state = state.clone();
    state.remove_child(name);
    put(&mut state);
    state
}

#[test]
fn impossible_sizes_and_counts_are_errors() {
    let (full, young) = (after(20), after(2));
    let (full, young) = (full.replay.save(), young.replay.save());
    let (slots, evicted, states) = ("rings.1.slots", "rings.1.evicted", "states.0.values");
    let priority = "largest_priority";

    let damaged = [
        (slots, with(&full, slots, |_| {})),
        (slots, with(&full, slots, |state| state.put_shaped(slots, &[8, 35], vec![0u8; 280]))),
        (slots, with(&full, slots, |state| state.put_shaped(slots, &[5, 7], vec![0u8; 35]))),
        (evicted, with(&full, evicted, |state| state.put_one(evicted, u64::MAX))),
        (evicted, with(&young, evicted, |state| state.put_one(evicted, 1u64))),
        (states, with(&full, states, |state| state.put(states, vec![0.0f32; 1_000]))),
        (priority, with(&full, priority, |state| state.put_one(priority, f32::NAN))),
    ];
    for (name, state) in damaged {
        let mut replay = Replay::new(rich_shape());
        assert!(replay.restore(&state).unwrap_err().to_string().contains(name));
        assert!(replay.is_empty());
    }
}

#[test]
fn any_changed_byte_of_a_ring_is_refused_or_harmless() {
    let (name, saved) = ("rings.0.slots", after(20).replay.save().into_owned());
    let slots: Vec<u8> = saved.get(name).unwrap();
    let mut refusals = 0;

    for (at, byte) in (0..slots.len()).flat_map(|at| [0, 1, 2, 255].map(|byte| (at, byte))) {
        let mut slots = slots.clone();
        slots[at] = byte;
        let state = with(&saved, name, |state| state.put_shaped(name, &[7, 35], slots));

        let mut session = after(20);
        refusals += usize::from(session.replay.restore(&state).is_err());
        for _ in 0..8 {
            session.advance(1);
            if !session.replay.is_empty() {
                assert!(session.sample(8, 0.5).iter().all(|drawn| !drawn.transitions.is_empty()));
            }
        }
    }
    assert!(refusals > 0);
}
