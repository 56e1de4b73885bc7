//! Bonuses leave runs as repeatable as they were.

use rollick::{Agent, NativeEnvironments, Saved};

use super::{BONUSES, all_eager, eager};
use crate::off_policy::{ALGORITHMS, brisk, task_for};
use crate::resuming::assert_resumes_exactly;
use crate::{bits, config, metric, trained};

/// Memories and the history wrap around, and stops fall inside episodes and between updates.
fn stacked() -> [String; 3] {
    let algorithms = [
        "env.id=RoomsTV-v0; algo={n_steps=20, n_epochs=2}; env.normalize_reward=true",
        "env.id=Pendulum-v1; algo={n_steps=20, n_epochs=1}; bonus={icm.joint=true, drop_bottleneck.joint=true}",
        "env.id=RoomsTV-v0; algo={name='dqn', n_steps=2, buffer_size=400}; env.normalize_reward=true",
    ];
    algorithms.map(|algo| {
        format!(
            "steps=900; env.n_envs=3; env.frame_stack=2; env.max_episode_steps=37; network.hidden=[8];
            network.memory={{size=4, sequence_length=5}}; eval={{every_steps=400, episodes=2}}; log.episodes=true; {};
            bonus.episodic={{memory_size=5, threshold=1, buffer_size=200}}; bonus.rnd.noisy=true;
            bonus.drop_bottleneck={{memory_size=9, discriminator_steps=1}}; bonus.ensemble.buffer_size=250; {algo}",
            all_eager()
        )
    })
}

#[test]
fn all_five_on_a_recurrent_policy_resume_to_the_same_files() {
    for settings in stacked() {
        let agent = assert_resumes_exactly(&settings, 100);
        assert!(BONUSES.iter().all(|name| metric(&agent, &format!("bonus/{name}/reward")) != 0.0));
    }
}

#[test]
fn threads_change_no_bit() {
    let large = BONUSES
        .map(|name| format!("bonus.{name}={{batch_size=300, every_steps=300, features=96}}"));
    for settings in stacked() {
        let settings = format!("{settings}; steps=500; {}", large.join(";"));
        let weights = |threads| bits(&mut trained(&format!("{settings}; threads={threads}")));
        assert!(weights(1) == weights(3), "{settings}");
    }
}

#[test]
fn a_bonus_of_weight_zero_changes_no_bit_of_the_policy() {
    let on_policy = ["ppo", "a2c", "vpg", "trpo"]
        .map(|algo| format!("env.id=CartPole-v1; algo={{name='{algo}', n_steps=50}}"));
    let off_policy = ALGORITHMS.map(|algo| format!("{}; {}", brisk(algo), task_for(algo)));

    for algo in on_policy.into_iter().chain(off_policy) {
        let base = format!("{algo}; steps=400; env.n_envs=2; env.normalize_reward=true");
        let weights = |bonuses: &str| bits(&mut trained(&format!("{base}; {bonuses}")));
        let idle = BONUSES.map(|name| format!("{}; bonus.{name}.weight=0", eager(name)));
        assert!(weights(&idle.join(";")) == weights(""), "{algo}");
        assert!(weights(&all_eager()) != weights(""), "{algo}");
    }
}

#[test]
fn a_trained_agent_may_change_its_bonuses_weights_and_copies_but_not_their_networks() {
    let (settings, file) = (&stacked()[0], tempfile::NamedTempFile::new().unwrap());
    trained(settings).save(&file).unwrap();
    let saved = Saved::checkpoint_at(file.path()).unwrap();
    let restore = |change: &str| {
        let config = config(&format!("{settings}; steps=1200; {change}"));
        Agent::restore(&saved, config, &mut NativeEnvironments)
    };

    for copies in [1, 3, 5] {
        let mut agent = restore(&format!("bonus.rnd.weight=0; env.n_envs={copies}")).unwrap();
        agent.train().unwrap();
        assert!(
            metric(&agent, "bonus/rnd/reward") == 0.0 && metric(&agent, "bonus/rnd/score") > 0.0
        );
    }
    let error = restore("bonus.rnd.features=3").err().unwrap().to_string();
    assert!(error.starts_with("bonus.rnd.features cannot change"), "{error}");
}
