//! A steady-state update allocates nothing.
//! Every thread is counted, so this runs without the test harness, whose own thread allocates.

use std::alloc::System;

use rollick::{Agent, NativeEnvironments, Settings};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() {
    let cases = [
        ("CartPole-v1", "env.normalize_obs = true"),
        ("Pendulum-v1", "env.normalize_obs = true"),
        ("Catch-v0", "network.memory = { size = 8 }"),
    ];
    let on_policy = cases.map(|(env, more)| {
        format!(
            "threads = 2
             {more}
             env.id = '{env}'
             env.n_envs = 8
             env.normalize_reward = true
             algo = {{ n_steps = 128, batch_size = 300, n_epochs = 2, target_kl = 1 }}"
        )
    });
    let off_policy = [("dqn", "Catch-v0"), ("sac", "Pendulum-v1"), ("rdpg", "CueContinuous-v0")].map(|(algo, env)| {
        format!(
            "threads = 2
             env.id = '{env}'
             network.hidden = [16]
             algo = {{ name = '{algo}', buffer_size = 300, gradient_steps = 1, prioritized = true }}"
        )
    });

    for text in on_policy.into_iter().chain(off_policy) {
        let config = Settings::from_toml(&text, "test").unwrap().resolve().unwrap();
        let mut agent = Agent::new(config, &mut NativeEnvironments).unwrap();
        (0..5).for_each(|_| agent.update().unwrap());

        let region = Region::new(ALLOCATOR);
        (0..10).for_each(|_| agent.update().unwrap());
        assert_eq!((region.change().allocations, region.change().reallocations), (0, 0), "{text}");
    }
}
