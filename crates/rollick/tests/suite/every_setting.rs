//! No setting is silently ignored: each one, changed alone, changes what it should or is refused.

use std::collections::BTreeSet;
use std::fs;

use rollick::{Agent, NativeEnvironments};

use crate::{bits, config, try_config};

const BASE: &str = "env.id=Pendulum-v1; steps=1200; env.n_envs=2; env.max_episode_steps=10; env.normalize_obs=true;
    env.normalize_reward=true; algo.n_steps=100; algo.n_epochs=3; algo.learning_rate=3e-3; eval={every_steps=600}";

const CHANGE_THE_WEIGHTS: &[&str] = &[
    "steps=1400",
    "seed=1",
    "env.id=MountainCarContinuous-v0",
    "env.n_envs=3",
    "env.max_episode_steps=11",
    "env.frame_stack=2",
    "env.normalize_obs=false",
    "env.clip_obs=0.5",
    "env.normalize_reward=false",
    "env.clip_reward=0.1",
    "algo.learning_rate={linear=[3e-3, 0]}",
    "algo.n_steps=50",
    "algo.batch_size=32",
    "algo.n_epochs=2",
    "algo.gamma=0.9",
    "algo.gae_lambda=0.5",
    "algo.clip_range=0.01",
    "algo.clip_range_vf=0.01",
    "algo.normalize_advantage=false",
    "algo.advantage_scope=rollout",
    "algo.ent_coef=0.1",
    "algo.vf_coef=2",
    "algo.max_grad_norm=inf",
    "algo.target_kl=1e-5",
    "network.hidden=[64, 32]",
    "network.activation=relu",
    "network.critic=shared",
    "network.log_std_init=-1",
    "network.scale_actions=false",
    "stop.eval_return=-1e6",
    "stop.train_return=-1e6",
    "stop.episodes=30",
];

const CHANGE_ONLY_THE_FILES: &[&str] = &[
    "algo.log_kl=true",
    "eval.every_steps=200",
    "eval.episodes=3",
    "eval.deterministic=false",
    "eval.max_steps=5",
    "log.every_steps=600",
    "log.episodes=true",
    "log.tensorboard=false",
    "checkpoint.every_steps=400",
    "checkpoint.policy_every_steps=400",
];

const REFUSED_HERE: &[&str] = &[
    "algo.name=other",
    "env.source=gymnasium",
    "env.kwargs={g=9.8}",
    "env.workers=1",
    "env.worker_timeout=5",
    "env.replay_limit=0",
    "log.info_keys=['x']",
];

/// These change only speed and timing, and have tests of their own.
const TESTED_ELSEWHERE: &[&str] = &["threads=", "checkpoint.every_seconds="];

/// The weights, and what the folder holds just before the run's final save.
fn outcome(change: &str) -> (Vec<u32>, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut agent =
        Agent::new(config(&format!("{BASE}; {change}")), &mut NativeEnvironments).unwrap();
    agent.record_to(&folder).unwrap();
    while agent.finished().is_none() {
        agent.update().unwrap();
    }
    let weights = bits(&mut agent);
    drop(agent);

    let metrics = fs::read_to_string(folder.path().join("metrics.jsonl")).unwrap();
    let timeless: String =
        metrics.lines().map(|row| row.split("\"time/").next().unwrap()).collect();
    let files = fs::read_dir(&folder).unwrap().count();
    let saved_at =
        Agent::resume(&folder, Default::default(), &mut NativeEnvironments).unwrap().steps();
    (weights, format!("{files} {saved_at} {timeless}"))
}

#[test]
fn every_setting_is_covered_here() {
    let listed =
        [CHANGE_THE_WEIGHTS, CHANGE_ONLY_THE_FILES, REFUSED_HERE, TESTED_ELSEWHERE].concat();
    let listed: BTreeSet<_> =
        listed.iter().map(|change| change.split('=').next().unwrap().to_owned()).collect();
    let keys = rollick::config::keys()
        .into_iter()
        .map(|(table, key)| format!("{table}.{key}").trim_start_matches('.').to_owned());
    assert_eq!(listed, keys.collect());
}

#[test]
fn each_setting_changes_what_it_should_and_nothing_more() {
    let base = outcome("");
    assert!(outcome("") == base);

    for change in CHANGE_THE_WEIGHTS {
        assert!(outcome(change).0 != base.0, "{change} left the weights as they were");
    }
    for change in CHANGE_ONLY_THE_FILES {
        let (weights, files) = outcome(change);
        assert!(weights == base.0 && files != base.1, "{change}");
    }
}

#[test]
fn timed_checkpoints_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let mut agent = Agent::new(
        config(&format!("{BASE}; checkpoint.every_seconds=1e-9")),
        &mut NativeEnvironments,
    )
    .unwrap();
    agent.record_to(&folder).unwrap();
    agent.update().unwrap();
    drop(agent);
    assert_eq!(
        Agent::resume(&folder, Default::default(), &mut NativeEnvironments).unwrap().steps(),
        200
    );
}

#[test]
fn a_setting_that_could_have_no_effect_is_refused_by_name() {
    let without_effect = [
        "env.clip_obs=5",
        "env.clip_reward=5",
        "network.log_std_init=-1",
        "network.scale_actions=false",
        "network.activation=relu; network.hidden=[]",
        "algo.advantage_scope=rollout; algo.normalize_advantage=false",
        "algo.batch_size=1",
        "stop.eval_return=475",
    ];

    for change in without_effect.iter().chain(REFUSED_HERE) {
        let config = try_config(&format!("env.id=CartPole-v1; {change}"));
        let error = config
            .and_then(|config| Agent::new(config, &mut NativeEnvironments))
            .err()
            .expect(change);
        assert!(
            error.to_string().starts_with(change.split('=').next().unwrap()),
            "{change}: {error}"
        );
    }
}
