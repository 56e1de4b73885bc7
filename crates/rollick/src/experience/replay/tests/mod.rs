//! The buffer against a naive one and against closed forms.

mod agreement;
mod counter;
mod goals;
mod naive;
mod priorities;
mod saving;
mod session;

use rollick_env::{DType, Kind, Leaf, Space};

use super::buffer::Replay;
use super::shape::ReplayShape;

#[test]
fn a_million_atari_transitions_plan_seven_gigabytes() {
    let kind = Kind::Box { low: vec![0.0], high: vec![255.0] };
    let shape = ReplayShape {
        capacity: 1_000_000,
        observation: Space::Leaf(Leaf { dtype: DType::Uint8, shape: vec![84, 84, 1], kind }),
        frame_stack: 4,
        priority_exponent: Some(0.5),
        ..session::plain_shape()
    };
    let planned = |shape| Replay::new(shape).planned_bytes();
    let without_memory = planned(shape.clone());
    assert!((7_056_000_000..7_100_000_000).contains(&without_memory));

    // One state of 512 floats for each 80 slots.
    let states = planned(ReplayShape { state_width: 512, sequence_length: 80, ..shape.clone() });
    assert!((25_600_000..25_700_000).contains(&(states - without_memory)));

    assert!(planned(ReplayShape { capacity: usize::MAX, ..shape }) > u64::MAX.into());
}
