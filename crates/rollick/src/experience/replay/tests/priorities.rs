//! How often sequences are drawn, and with what weights.

use super::counter::Rules;
use super::session::{PLAIN_RULES, Session, plain_shape};
use crate::experience::replay::shape::ReplayShape;

const DRAWS: usize = 40_000;
const BETA: f64 = 0.7;

/// Checks frequencies, to within 4.5 standard deviations, and weights against each one's mass.
fn assert_drawn_by(session: &mut Session, masses: &[f64]) {
    let (drawn, total) = (session.draw(DRAWS, BETA), masses.iter().sum::<f64>());
    assert_eq!(session.naive.sequences().len(), masses.len());

    for (index, mass) in masses.iter().enumerate() {
        let count = drawn.iter().filter(|&&drawn| drawn == index).count() as f64;
        let expected = DRAWS as f64 * mass / total;
        assert!((count - expected).abs() < 4.5 * expected.sqrt(), "{count}, not {expected}");
    }

    let weight = |index: usize| (masses.len() as f64 * masses[index] / total).powf(-BETA);
    let largest = drawn.iter().map(|&index| weight(index)).fold(0.0, f64::max);
    let sequences = session.batch.rows.chunks(session.naive.shape.sequence_length);
    for (&index, rows) in drawn.iter().zip(sequences) {
        for ours in rows.iter().filter_map(|&row| session.batch.weights.get(row as usize)) {
            assert!((f64::from(*ours) - weight(index) / largest).abs() < 1e-5);
        }
    }
}

/// Gives each step of each sequence an error, and the rows with no transition a NaN.
fn report(session: &mut Session, error: impl Fn(usize, usize) -> f32) {
    let drawn = session.draw(500, BETA);
    let mut errors = vec![f32::NAN; session.naive.shape.input_rows(500)];
    let sequences = session.batch.rows.chunks(session.naive.shape.sequence_length);
    for (index, rows) in drawn.into_iter().zip(sequences) {
        for (step, &row) in rows.iter().enumerate() {
            if let Some(slot) = errors.get_mut(row as usize) {
                *slot = error(index, step);
            }
        }
    }
    session.replay.update_priorities(&session.batch, &errors);
}

fn prioritized(shape: ReplayShape, steps: usize) -> Session {
    let shape = ReplayShape { copies: 1, priority_exponent: Some(0.5), ..shape };
    let mut session = Session::new(shape, PLAIN_RULES, 0);
    session.advance(steps);
    session
}

#[test]
fn uniform_draws_are_even_over_copies_that_have_filled_unevenly() {
    let shape = ReplayShape { capacity: 300, copies: 3, ..plain_shape() };
    let mut session = Session::new(shape, Rules { hazard: 0.4, time_limit: 9, ..PLAIN_RULES }, 1);
    session.advance(8);

    assert!(session.replay.rings.windows(2).any(|pair| pair[0].len() != pair[1].len()));
    assert_drawn_by(&mut session, &[1.0; 24]);
}

#[test]
fn draws_follow_a_power_of_the_error_and_new_transitions_get_the_largest_so_far() {
    let mut session = prioritized(plain_shape(), 4);
    report(&mut session, |index, _| [25.0, 1.0, 4.0, 9.0][index]);
    assert_drawn_by(&mut session, &[5.0, 1.0, 2.0, 3.0]);

    report(&mut session, |index, _| [16.0, 1.0, f32::NAN, f32::INFINITY][index]);
    session.advance(1);
    assert_drawn_by(&mut session, &[4.0, 1.0, 2.0, 3.0, 5.0]);
}

#[test]
fn a_sequences_priority_is_the_mean_over_its_real_rows() {
    let shape = ReplayShape { state_width: 1, sequence_length: 2, ..plain_shape() };
    let mut session = prioritized(shape, 3);
    report(&mut session, |index, step| [[1.0, 7.0], [9.0, 100.0]][index][step]);
    assert_drawn_by(&mut session, &[2.0, 3.0]);
}

#[test]
fn errors_of_zero_leave_every_transition_within_reach() {
    let mut session = prioritized(plain_shape(), 2);
    report(&mut session, |index, _| [0.0, 3e-6][index]);
    assert_drawn_by(&mut session, &[1e-3, 2e-3]);
}

#[test]
fn a_late_update_does_not_bring_back_a_retired_slot() {
    let mut session = prioritized(ReplayShape { frame_stack: 3, ..plain_shape() }, 20);
    for _ in 0..6 {
        session.sample(200, BETA);
        session.advance(2);
        session.replay.update_priorities(&session.batch, &[1.0; 400]);
        session.assert_agreement();
    }
}

#[test]
fn a_restored_buffer_takes_a_new_exponent() {
    let mut session = prioritized(plain_shape(), 3);
    report(&mut session, |index, _| [1.0, 4.0, 9.0][index]);

    for (exponent, masses) in [(None, [1.0; 3]), (Some(1.0), [1.0, 4.0, 9.0])] {
        session.naive.shape.priority_exponent = exponent;
        session.reload();
        assert_drawn_by(&mut session, &masses);
    }
}
