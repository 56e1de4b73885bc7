//! A replay buffer in use allocates nothing, and resuming makes no second copy of it.
//! Every thread is counted, so this runs without the test harness, whose own thread allocates.

use std::alloc::System;

use rollick::env::{Native, Step};
use rollick::{Agent, Minibatch, NativeEnvironments, Replay, ReplayShape, Saved, Settings, stream};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() {
    a_buffer_in_use_allocates_nothing();
    resuming_makes_no_second_copy_of_the_buffer();
}

fn resuming_makes_no_second_copy_of_the_buffer() {
    let settings =
        "steps = 4000\nenv.id = 'CatchPixels-v0'\nnetwork = { encoder = 'mlp', hidden = [1] }
        algo = { name = 'dqn', buffer_size = 4000, learning_starts = 3990 }";
    let config = Settings::from_toml(settings, "settings").unwrap().resolve().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();

    let region = Region::new(ALLOCATOR);
    let mut agent = Agent::new(config.clone(), &mut NativeEnvironments).unwrap();
    agent.train().unwrap();
    let for_training = region.change().bytes_allocated;
    agent.save(&file).unwrap();

    let region = Region::new(ALLOCATOR);
    Agent::restore(&Saved::checkpoint_at(&file).unwrap(), config, &mut NativeEnvironments).unwrap();
    let for_resuming = region.change().bytes_allocated;
    let buffer = file.path().metadata().unwrap().len() as usize;
    assert!(for_resuming < for_training + buffer / 4, "{for_resuming} for {for_training}");
}

fn a_buffer_in_use_allocates_nothing() {
    for (state_width, sequence_length, priority_exponent) in [(0, 1, None), (2, 4, Some(0.5))] {
        let mut env = Native::find("Chain-v0").unwrap().make(1, None);
        let mut replay = Replay::new(ReplayShape {
            capacity: 500,
            copies: 1,
            observation: env.spaces().observation.clone(),
            frame_stack: 1,
            mask_width: 2,
            action_width: 1,
            state_width,
            sequence_length,
            n_steps: 3,
            gamma: 0.9,
            priority_exponent,
        });
        let (mut step, mut batch) = (Step::new(&*env), Minibatch::default());
        let mut random = stream(0, "replay");
        env.reset(&[0], &mut step.observations).unwrap();
        replay.begin(&step.observations);

        let mut train = |_| {
            env.step(&[1.0], &mut step).unwrap();
            replay.record(&[1.0], &[0.0], &[0.5; 2][..state_width], &step);
            replay.sample(&mut random, 8, 0.5, &mut batch);
            replay.update_priorities(&batch, &[0.5; 56]);
        };
        (0..10).for_each(&mut train);

        let region = Region::new(ALLOCATOR);
        (0..1_000).for_each(&mut train);
        assert_eq!((region.change().allocations, region.change().reallocations), (0, 0));
    }
}
