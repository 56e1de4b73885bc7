//! What holds for every on-policy algorithm, with images, memory and masks.

use std::fs;

use rollick::env::{Observation, Simulation, Space, Spaces, Transition};
use rollick::{Agent, NativeEnvironments, Random, Settings, Simulated};
use serde_json::Value;

use crate::probe::Probe;
use crate::walk::Walk;
use crate::{bits, config, trained, trained_on};

const ALGORITHMS: [&str; 4] = [
    "ppo; algo.n_epochs=2; algo.batch_size=500",
    "a2c",
    "vpg; algo.n_critic_updates=1",
    "trpo; algo.n_critic_updates=1; algo.cg_max_steps=3",
];

/// The environment panics at an illegal action.
fn everything() -> Simulated<Walk> {
    Simulated(Walk { action: Space::discrete(3), has_image: true, has_masks: true })
}

#[test]
fn neither_threads_nor_a_resume_change_a_byte() {
    let networks = [
        "network.memory={kind='lstm', size=24, sequence_length=4}",
        "network.memory={kind='gru', size=5}; network.q_head=true",
        "network.critic=copy",
    ];
    for (algo, network) in
        ALGORITHMS.iter().flat_map(|algo| networks.map(|network| (algo, network)))
    {
        let settings = format!(
            "env.id=walk; env.n_envs=20; env.frame_stack=2; env.max_episode_steps=9; steps=1500; algo.n_steps=25; {network}; algo.name={algo}"
        );
        let whole = bits(&mut trained_on(&mut everything(), &settings));

        let folder = tempfile::tempdir().unwrap();
        let mut agent =
            Agent::new(config(&format!("{settings}; threads=2")), &mut everything()).unwrap();
        agent.record_to(&folder).unwrap();
        agent.update().and_then(|()| agent.checkpoint()).unwrap();
        drop(agent);

        let mut changes = Settings::default();
        changes.assign("threads=5").unwrap();
        let mut resumed = Agent::resume(&folder, changes, &mut everything()).unwrap();
        resumed.train().unwrap();
        assert!(bits(&mut resumed) == whole, "{algo}, {network}");
    }
}

#[test]
fn held_noise_and_the_linear_baseline_resume_exactly() {
    let settings = "env.id=Pendulum-v1; steps=300; algo.name=vpg; algo.n_steps=50; algo.use_sde=true; algo.sde_sample_freq=7; network.critic=linear";
    let folder = tempfile::tempdir().unwrap();
    let mut agent = Agent::new(config(settings), &mut NativeEnvironments).unwrap();
    agent.record_to(&folder).unwrap();
    agent.update().and_then(|()| agent.checkpoint()).unwrap();
    drop(agent);

    let mut resumed = Agent::resume(&folder, Settings::default(), &mut NativeEnvironments).unwrap();
    resumed.train().unwrap();
    assert!(bits(&mut resumed) == bits(&mut trained(settings)));
}

#[test]
#[should_panic(expected = "an illegal action")]
fn masks_can_be_switched_off() {
    trained_on(&mut everything(), "env.id=walk; steps=1; env.action_masks=false");
}

/// Episodes of 3, 7 and 20 steps, at random.
#[derive(Clone)]
struct Uneven;

impl Simulation for Uneven {
    /// The age and the length.
    type State = [f32; 2];

    fn spaces(&self) -> Spaces {
        Spaces {
            observation: Space::floats(&[0.0; 2], &[20.0; 2]),
            action: Space::floats(&[-1.0], &[1.0]),
        }
    }

    fn start(&self, random: &mut Random) -> [f32; 2] {
        [0.0, [3.0, 7.0, 20.0][rand::RngExt::random_range(random, 0..3)]]
    }

    fn step(&self, [age, length]: &mut [f32; 2], action: &[f32], _: &mut Random) -> Transition {
        *age += 1.0;
        Transition { reward: (action[0] * *age).into(), terminated: age == length }
    }

    fn observe(&self, state: &[f32; 2], mut observation: Observation<'_>) {
        observation.floats(0).copy_from_slice(state);
    }
}

#[test]
fn every_ratio_is_exactly_one_before_the_first_step_with_any_batch_size() {
    for (kind, length, batch_size) in
        [("lstm", 8, 1000), ("gru", 3, 2), ("lstm", 5, 7), ("gru", 99, 13)]
    {
        let settings = format!(
            "env.id=uneven; env.n_envs=3; env.max_episode_steps=15; algo.n_steps=8; algo.batch_size={batch_size}; algo.learning_rate=0;
            network.memory={{kind='{kind}', size=6, sequence_length={length}}}"
        );
        let mut agent = Agent::new(config(&settings), &mut Simulated(Uneven)).unwrap();
        for _ in 0..10 {
            agent.update().unwrap();
            assert_eq!(
                agent.metrics().get("train/half_squared_log_ratio"),
                Some(0.0),
                "{settings}"
            );
        }
    }
}

fn actor_bits(agent: &mut Agent) -> Vec<u32> {
    let weights = agent.policy().parameters().filter(|(name, ..)| !name.contains("critic"));
    weights.flat_map(|(_, _, values)| values).map(f32::to_bits).collect()
}

#[test]
fn a_rejected_trpo_step_leaves_no_trace_but_in_the_log() {
    let nothing_to_gain = Probe { observe: |_| 0.0, reward: |_, _| 0.0, ..Probe::default() };
    let action = Space::floats(&[-1.0], &[1.0]);
    let prefers_zero = Probe {
        action,
        reward: |_, action| -f64::from(action[0].abs()),
        terminates_at: 1.0,
        ..Probe::default()
    };
    // A step this long collapses the deviation, and no sample stays likely.
    let overshoots = "algo.target_kl=1e3; algo.line_search_max_iter=2";

    for (probe, change, is_accepted) in [
        (nothing_to_gain, "", false),
        (prefers_zero.clone(), overshoots, false),
        (prefers_zero, "", true),
    ] {
        let config = config(&format!("env.id=probe; algo.name=trpo; algo.n_steps=256; {change}"));
        let mut agent = Agent::new(config, &mut probe.environments()).unwrap();
        let before = actor_bits(&mut agent);
        agent.update().unwrap();

        assert_eq!(actor_bits(&mut agent) != before, is_accepted, "{change}");
        assert_eq!(agent.metrics().get("train/is_line_search_success"), Some(is_accepted.into()));
        assert_eq!(agent.metrics().get("train/kl_divergence_loss") != Some(0.0), is_accepted);
    }
}

#[test]
fn every_trpo_update_keeps_within_its_kl() {
    let settings = "env.id=CartPole-v1; env.n_envs=4; algo.name=trpo; algo.n_steps=128; algo.log_kl=true; network.memory.size=8";
    let mut agent = Agent::new(config(settings), &mut NativeEnvironments).unwrap();
    for _ in 0..20 {
        agent.update().unwrap();
        assert!((1e-3..=0.01).contains(&agent.metrics().get("train/kl").unwrap()));
    }
}

#[test]
fn diagnostics_describe_the_run_and_do_not_change_it() {
    let settings = "env.id=Catch-v0; steps=512; algo.name=vpg; algo.n_steps=128; eval={}";
    let watched = format!("{settings}; log={{histograms=true, timings=true, trace=true}}");
    let folder = tempfile::tempdir().unwrap();
    let mut agent = Agent::new(config(&watched), &mut NativeEnvironments).unwrap();
    agent.record_to(&folder).unwrap();
    agent.train().unwrap();
    assert!(bits(&mut agent) == bits(&mut trained(settings)));

    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    for name in ["acting", "environment", "update", "critic", "evaluation", "conv"] {
        assert!(read("timings.txt").contains(name), "{}", read("timings.txt"));
    }

    let trace: Value = serde_json::from_str(&read("trace.json")).unwrap();
    let named = |name: &'static str| {
        trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["name"] == name)
    };
    assert_eq!([named("collection").count(), named("update").count()], [4, 4]);
    assert!(named("memory").next().unwrap()["args"]["resident MiB"].as_f64() > Some(1.0));
}
