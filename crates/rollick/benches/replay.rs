//! Drawing 256 transitions with 3-number observations from a full replay buffer.

use divan::Bencher;
use rollick::env::{Native, Step};
use rollick::{Minibatch, Replay, ReplayShape, stream};

const CAPACITIES: [usize; 2] = [100_000, 1_000_000];
const BATCH: usize = 256;

fn full_buffer(capacity: usize, priority_exponent: Option<f64>) -> Replay {
    let mut env = Native::find("Pendulum-v1").expect("it is built in").make(1, None);
    let mut replay = Replay::new(ReplayShape {
        capacity,
        copies: 1,
        observation: env.spaces().observation.clone(),
        frame_stack: 1,
        mask_width: 0,
        action_width: 1,
        state_width: 0,
        sequence_length: 1,
        n_steps: 1,
        gamma: 0.99,
        priority_exponent,
    });

    let mut step = Step::new(&*env);
    env.reset(&[0], &mut step.observations).expect("native environments do not fail");
    replay.begin(&step.observations);
    for _ in 0..capacity {
        env.step(&[0.0], &mut step).expect("native environments do not fail");
        replay.record(&[0.0], &[step.rewards[0] as f32], &[], &step);
    }
    replay
}

fn time_sampling(bencher: Bencher, replay: &Replay) {
    let (mut random, mut batch) = (stream(0, "replay"), Minibatch::default());
    bencher.bench_local(|| replay.sample(&mut random, BATCH, 0.6, divan::black_box(&mut batch)));
}

#[divan::bench(args = CAPACITIES, min_time = 0.5)]
fn uniform(bencher: Bencher, capacity: usize) {
    time_sampling(bencher, &full_buffer(capacity, None));
}

#[divan::bench(args = CAPACITIES, min_time = 0.5)]
fn prioritized(bencher: Bencher, capacity: usize) {
    time_sampling(bencher, &full_buffer(capacity, Some(0.4)));
}

#[divan::bench(args = CAPACITIES, min_time = 0.5)]
fn prioritized_with_update(bencher: Bencher, capacity: usize) {
    let mut replay = full_buffer(capacity, Some(0.4));
    let (mut random, mut batch) = (stream(0, "replay"), Minibatch::default());
    let errors: Vec<_> = (0..2 * BATCH).map(|row| (row as f32).sin().abs()).collect();

    bencher.bench_local(|| {
        replay.sample(&mut random, BATCH, 0.6, &mut batch);
        replay.update_priorities(&batch, &errors);
    });
}

fn main() {
    divan::main();
}
