//! A result depends on the config and the seed alone.

use std::fs;
use std::path::Path;

use rollick::{Agent, NativeEnvironments, Policy, Saved, Settings};
use serde_json::{Map, Value};

use crate::{bits, config, trained};

/// Every piece of state is in use, and episodes outlast rollouts.
const BUSY: &str = "env.id=Pendulum-v1; steps=4000; env.n_envs=3; env.frame_stack=2; env.max_episode_steps=70; env.normalize_obs=true;
    env.normalize_reward=true; algo.n_steps=50; algo.n_epochs=2; algo.learning_rate={linear=[1e-3, 0]};
    algo.clip_range={linear=[0.3, 0.1]}; eval={every_steps=700, deterministic=false}; log.episodes=true";

fn recording(folder: &Path) -> Agent {
    let mut agent = Agent::new(config(BUSY), &mut NativeEnvironments).unwrap();
    agent.record_to(folder).unwrap();
    agent
}

pub fn resumed(folder: &Path) -> Agent {
    Agent::resume(folder, Settings::default(), &mut NativeEnvironments).unwrap()
}

pub fn update_until(agent: &mut Agent, step: u64) {
    while agent.steps() < step {
        agent.update().unwrap();
    }
}

/// A run's files, without the metrics that measure time.
pub fn contents(folder: &Path) -> (Vec<Vec<u8>>, Vec<Map<String, Value>>) {
    let exact = [
        "policy.safetensors",
        "best.safetensors",
        "checkpoint.safetensors",
        "episodes.jsonl",
        "config.toml",
    ];
    let timeless = |line| {
        let mut row: Map<_, _> = serde_json::from_str(line).unwrap();
        row.retain(|key, _| !key.starts_with("time/"));
        row
    };
    let metrics = fs::read_to_string(folder.join("metrics.jsonl")).unwrap();
    (
        exact.map(|name| fs::read(folder.join(name)).unwrap_or_default()).into(),
        metrics.lines().map(timeless).collect(),
    )
}

/// Trains a run whole, and again with a stop and a loss of work every `period` steps.
pub fn assert_resumes_exactly(settings: &str, period: usize) -> Agent {
    let [whole, broken] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [mut agent, _] = [&whole, &broken].map(|folder| {
        let mut agent = Agent::new(config(settings), &mut NativeEnvironments).unwrap();
        agent.record_to(folder).and_then(|()| agent.release_folder()).unwrap();
        agent
    });
    agent.train().unwrap();

    let total = agent.config().steps;
    for step in (0..total).step_by(period).skip(1).chain([total]) {
        let mut agent = resumed(broken.path());
        update_until(&mut agent, step);
        agent.checkpoint().unwrap();
        update_until(&mut agent, total.min(step + period as u64));
    }
    assert!(contents(broken.path()) == contents(whole.path()), "{settings}");
    agent
}

#[test]
fn a_run_that_is_stopped_or_lost_anywhere_resumes_to_the_same_files() {
    let whole = tempfile::tempdir().unwrap();
    recording(whole.path()).train().unwrap();
    assert_eq!(contents(whole.path()).1.len(), 27);

    for (saved_at, lost_at) in
        [(0, 0), (0, 900), (150, 150), (1_500, 1_500), (1_500, 3_000), (4_000, 4_000)]
    {
        let folder = tempfile::tempdir().unwrap();
        let mut agent = recording(folder.path());
        update_until(&mut agent, saved_at);
        agent.checkpoint().unwrap();
        update_until(&mut agent, lost_at);
        drop(agent);

        // A resume that saves without training must not lose the open episodes either.
        resumed(folder.path()).checkpoint().unwrap();
        resumed(folder.path()).train().unwrap();
        assert!(
            contents(folder.path()) == contents(whole.path()),
            "saved at {saved_at}, lost at {lost_at}"
        );
    }
}

#[test]
fn evaluating_and_recording_leave_the_weights_alone() {
    let folder = tempfile::tempdir().unwrap();
    let mut watched = recording(folder.path());
    watched.train().unwrap();
    assert_eq!(bits(&mut watched), bits(&mut trained(&format!("{BUSY}; eval=none"))));
}

#[test]
fn the_best_policy_is_the_one_with_the_best_evaluation() {
    let folder = tempfile::tempdir().unwrap();
    recording(folder.path()).train().unwrap();
    let scores: Vec<_> = contents(folder.path())
        .1
        .iter()
        .filter_map(|row| row.get("eval/mean_reward")?.as_f64())
        .collect();
    assert_eq!(scores.len(), 6);

    let mut sampling = Settings::default();
    sampling.assign("eval.deterministic=false").unwrap();
    let mut best = Policy::load(folder.path().join("best.safetensors")).unwrap();
    let evaluation = best.evaluate(sampling, &mut NativeEnvironments).unwrap();
    assert_eq!(Some(evaluation.mean_return()), scores.into_iter().reduce(f64::max));
}

#[test]
fn an_edited_config_may_change_the_watching_but_not_the_learning() {
    let folder = tempfile::tempdir().unwrap();
    drop(recording(folder.path()));
    let file = folder.path().join("config.toml");
    let original = fs::read_to_string(&file).unwrap();

    fs::write(&file, original.replace("steps = 4000", "steps = 300")).unwrap();
    assert_eq!(resumed(folder.path()).config().steps, 300);

    fs::write(&file, original.replace("gamma = 0.99", "gamma = 0.5")).unwrap();
    let message = Agent::resume(&folder, Settings::default(), &mut NativeEnvironments)
        .err()
        .unwrap()
        .to_string();
    assert!(
        message.contains("config.toml:") && message.contains("algo.gamma cannot change"),
        "{message}"
    );
}

#[test]
fn two_processes_cannot_share_a_run() {
    let folder = tempfile::tempdir().unwrap();
    let _open = recording(folder.path());
    let error = Agent::resume(&folder, Settings::default(), &mut NativeEnvironments).err().unwrap();
    assert!(error.to_string().contains("in use"));
}

#[test]
fn a_checkpoint_fine_tunes_under_other_settings_but_keeps_its_network() {
    let folder = tempfile::tempdir().unwrap();
    let mut original = recording(folder.path());
    original.train().unwrap();
    let saved = Saved::checkpoint_at(folder.path()).unwrap();
    let restore = |extra: &str| {
        Agent::restore(
            &saved,
            config(&format!("{BUSY}; steps=5000; {extra}")),
            &mut NativeEnvironments,
        )
    };

    let mut wider = restore("env.n_envs=5; algo.learning_rate=1e-4").unwrap();
    assert_eq!(bits(&mut wider), bits(&mut original));
    wider.train().unwrap();
    assert_eq!(wider.steps(), 5_050);

    assert!(
        restore("network.activation=relu")
            .err()
            .unwrap()
            .to_string()
            .contains("network.activation")
    );
    let error = restore("algo.n_critic_updates=2").unwrap_err().to_string();
    assert!(error.starts_with("algo.n_critic_updates cannot change to or from 0"), "{error}");
    assert!(
        restore("env.id=CartPole-v1").err().unwrap().to_string().contains("the environment has")
    );
}

#[test]
fn a_description_that_promises_a_huge_network_is_refused_before_allocating() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("policy.safetensors");
    trained("env.id=CartPole-v1; steps=1").policy().save(&path).unwrap();

    let archive = rollick_state::Archive::read(&path).unwrap();
    let lies = [
        ("[64, 64]", format!("{:?}", [65_536; 64]), "has the wrong shape"),
        ("counts = [2]", "counts = [16_000_000]".into(), "too small for the spaces"),
    ];
    for (truth, lie, complaint) in lies {
        let description = archive.description().replace(truth, &lie);
        rollick_state::Archive::write(&path, &description, &archive.state()).unwrap();
        assert!(Policy::load(&path).err().unwrap().to_string().contains(complaint));
    }
}
