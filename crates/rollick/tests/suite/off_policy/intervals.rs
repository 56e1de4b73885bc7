//! When a run learns, and how much memory it plans.

use rollick::env::{DType, Kind, Leaf, Observation, Simulation, Space, Spaces, Transition};
use rollick::{Agent, Design, NativeEnvironments, Random, Simulated};

use super::{ALGORITHMS, brisk, metric, probe_for, task_for};
use crate::resuming::{resumed, update_until};
use crate::{config, refusal, trained_on};

#[test]
fn intervals_keep_their_count_over_resumes() {
    // 1,432 steps of each copy make 143 turns to learn, of which the first falls in the warm-up.
    let base = "steps=10020; env.n_envs=7; algo.train_freq=10; algo.learning_rate=1e-3";
    for algo in ALGORITHMS {
        let period = if algo == "dqn" { "algo.target_update_interval=501" } else { "" };
        let settings = format!("{}; {}; {base}; {period}", brisk(algo), task_for(algo));
        let folder = tempfile::tempdir().unwrap();
        let mut agent = Agent::new(config(&settings), &mut NativeEnvironments).unwrap();
        agent.record_to(&folder).unwrap();
        let original = agent.config().clone();

        for step in [500, 4_000, 7_777] {
            update_until(&mut agent, step);
            agent.checkpoint().unwrap();
            drop(agent);
            agent = resumed(folder.path());
        }
        agent.train().unwrap();

        assert_eq!((agent.steps(), metric(&agent, "train/n_updates")), (10_024, 142.0), "{algo}");
        assert_eq!(agent.config(), &original);
        if algo == "dqn" {
            assert_eq!(metric(&agent, "train/target_updates"), 20.0);
        }
    }
}

#[test]
fn gradient_steps_follow_the_steps_or_the_episodes() {
    let cases = [
        ("algo.learning_starts=300", 0),
        ("algo.learning_starts=100", 200),
        ("algo.learning_starts=0; algo.train_freq=7; algo.gradient_steps=2", 2 * 42),
        ("algo.learning_starts=0; env.n_envs=3; algo.train_freq=4; algo.gradient_steps=-1", 300),
        ("algo.learning_starts=[12, 'episode']", 180),
        ("algo.learning_starts=[6, 'episode']; algo.train_freq=[3, 'episode']", 8),
        // An endless episode counts as one for every thousand steps.
        ("env.max_episode_steps=1e9; steps=3500; algo.train_freq=[1, 'episode']", 3),
    ];
    for algo in ALGORITHMS {
        for (change, expected) in cases {
            let settings =
                format!("{}; steps=300; env.max_episode_steps=10; {change}", brisk(algo));
            let agent = trained_on(&mut probe_for(algo).environments(), &settings);
            assert_eq!(metric(&agent, "train/n_updates"), f64::from(expected), "{algo}: {change}");
        }
    }
}

/// An 84×84 screen of bytes.
#[derive(Clone)]
struct Screen(Space);

impl Simulation for Screen {
    type State = ();

    fn spaces(&self) -> Spaces {
        let kind = Kind::Box { low: vec![0.0], high: vec![255.0] };
        let screen = Leaf { dtype: DType::Uint8, shape: vec![84, 84], kind };
        Spaces { observation: Space::Leaf(screen), action: self.0.clone() }
    }

    fn start(&self, _: &mut Random) {}

    fn step(&self, (): &mut (), _: &[f32], _: &mut Random) -> Transition {
        Transition { reward: 0.0, terminated: false }
    }

    fn observe(&self, (): &(), _: Observation<'_>) {}
}

#[test]
fn a_million_stacked_screens_plan_at_seven_gigabytes() {
    for algo in ALGORITHMS {
        let mut screens = Simulated(Screen(probe_for(algo).action));
        let settings = |size| {
            format!("env.id=screen; env.frame_stack=4; algo.name={algo}; algo.buffer_size={size}")
        };
        let mut plan = |size| Design::new(config(&settings(size)), &mut screens);

        // The plan is linear in the size, and a small machine would refuse the whole.
        let [small, large] = [10_000, 110_000].map(|size| plan(size).unwrap().planned_bytes());
        let replay = 10.0 * (large - small) as f64;
        assert!((7.05e9..7.15e9).contains(&replay), "{algo}: {replay}");
        // RDPG's minibatch is 2,000 steps, and backpropagation keeps each one's feature maps.
        // CrossQ also keeps those of the next observations, and TD7 has three sets of encoders.
        let keeps_more = ["rdpg", "crossq", "td7"].contains(&algo);
        assert!(small < if keeps_more { 2 << 30 } else { 600 << 20 }, "{algo}: {small}");

        let message = refusal(&mut screens, &settings(2_000_000_000));
        assert!(message.contains("of memory") && message.contains("algo.buffer_size"), "{message}");
    }
}

#[test]
fn an_endless_episode_takes_no_more_room_than_the_buffer() {
    for algo in ALGORITHMS {
        let file = tempfile::NamedTempFile::new().unwrap();
        let size_after = |steps| {
            let more = "algo.buffer_size=400; algo.train_freq=500";
            let settings = format!("{}; {more}; steps={steps}", brisk(algo));
            trained_on(&mut probe_for(algo).environments(), &settings).save(&file).unwrap();
            file.path().metadata().unwrap().len()
        };
        assert_eq!(size_after(2_000), size_after(9_000), "{algo}");
    }
}
