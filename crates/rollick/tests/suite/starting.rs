//! Runs that start from a saved policy.

use rollick::{Agent, NativeEnvironments, Settings};
use tempfile::NamedTempFile;

use crate::off_policy::{ALGORITHMS, brisk, task_for};
use crate::resuming::resumed;
use crate::{bits, config, refusal, trained};

const PPO: &str = "env.id=CartPole-v1; steps=1k; algo.n_steps=100";

fn saved(settings: &str) -> (Agent, NamedTempFile, String) {
    let (mut agent, file) = (trained(settings), NamedTempFile::new().unwrap());
    agent.policy().save(&file).unwrap();
    let assignment = format!("start_from={:?}", file.path());
    (agent, file, assignment)
}

fn fresh(settings: &str) -> Agent {
    Agent::new(config(settings), &mut NativeEnvironments).unwrap()
}

fn returns(agent: &mut Agent) -> Vec<f64> {
    agent.policy().evaluate(Settings::default(), &mut NativeEnvironments).unwrap().returns
}

#[test]
fn a_run_starts_as_the_policy_was_with_the_settings_that_it_had() {
    let own = "env={normalize_obs=true, frame_stack=2}; network={hidden=[7], activation='relu', memory={kind='gru', size=3}}";
    let (mut first, _file, start) = saved(&format!("{PPO}; {own}"));
    assert!(bits(&mut fresh(&format!("{PPO}; seed=1; {start}"))) == bits(&mut first));
    for algo in ["a2c", "trpo", "dqn"] {
        assert_eq!(
            returns(&mut fresh(&format!("env.id=CartPole-v1; algo.name={algo}; {start}"))),
            returns(&mut first)
        );
    }

    // Training on shifts the inherited statistics only a little.
    let mut frozen = trained(&format!("{PPO}; algo.learning_rate=0; {start}"));
    for ((name, _, before), (.., after)) in
        first.policy().parameters().zip(frozen.policy().parameters())
    {
        assert!(before.iter().zip(after).all(|(a, b)| (a - b).abs() < 0.01), "{name}");
    }
}

#[test]
fn off_policy_targets_start_from_the_policy_too() {
    for algo in ALGORITHMS.into_iter().filter(|&algo| algo != "crossq") {
        let settings = format!("{}; {}; steps=300", brisk(algo), task_for(algo));
        let (mut first, _file, start) = saved(&settings);
        assert_eq!(
            returns(&mut fresh(&format!("{settings}; {start}"))),
            returns(&mut first),
            "{algo}"
        );

        let file = NamedTempFile::new().unwrap();
        fresh(&format!("{settings}; {start}")).save(&file).unwrap();
        let archive = rollick_state::Archive::read(file.path()).unwrap();
        let head = |owner: &str| {
            archive.state().get::<f32>(&format!("{owner}.actor.head.weight")).unwrap()
        };
        assert_eq!(head("target"), head("policy"), "{algo}");
    }
}

#[test]
fn such_a_run_resumes_without_the_file() {
    let ((_, file, start), folder) = (saved(PPO), tempfile::tempdir().unwrap());
    let whole = bits(&mut trained(&format!("{PPO}; {start}")));
    fresh(&format!("{PPO}; {start}")).record_to(&folder).unwrap();
    drop(file);

    let mut agent = resumed(folder.path());
    agent.train().unwrap();
    assert!(bits(&mut agent) == whole);
}

#[test]
fn a_policy_that_does_not_fit_is_refused_by_name() {
    let (_, _file, start) = saved("env.id=Pendulum-v1; steps=1; algo.n_steps=8");
    let cases = [
        ("network.hidden=[3]", "network.hidden cannot change"),
        ("env.normalize_obs=true", "env.normalize_obs cannot change"),
        ("env.id=Lqr-v0", "start_from is for"),
        ("algo.name=sac", "start_from is a ppo policy"),
        ("algo.use_sde=true", "start_from differs"),
        ("regularizer.bottleneck={}", "start_from differs"),
        ("start_from=missing", "start_from is unusable"),
    ];
    for (change, cause) in cases {
        let error =
            refusal(&mut NativeEnvironments, &format!("env.id=Pendulum-v1; {start}; {change}"));
        assert!(error.starts_with(cause), "{change}: {error}");
    }
}

#[test]
fn pqn_starts_from_a_plain_policy_once_its_layer_norm_is_off() {
    let (mut first, _file, start) = saved(PPO);
    let pqn = format!("env.id=CartPole-v1; algo.name=pqn; {start}");
    let error = refusal(&mut NativeEnvironments, &pqn);
    assert!(error.starts_with("network.layer_norm") && error.ends_with("false"), "{error}");
    let mut second = fresh(&format!("{pqn}; network.layer_norm=false"));
    assert_eq!(returns(&mut second), returns(&mut first));
}

#[test]
fn crossq_does_not_start_from_sac() {
    let (_, _file, start) = saved("env.id=Pendulum-v1; algo.name=sac; steps=1");
    let crossq = format!("env.id=Pendulum-v1; algo.name=crossq; {start}");
    let error = refusal(&mut NativeEnvironments, &crossq);
    assert!(error.starts_with("start_from is a sac policy, which cannot start crossq"), "{error}");
}
