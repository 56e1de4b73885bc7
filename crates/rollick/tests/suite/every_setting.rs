//! No setting is silently ignored: each one, changed alone, changes what it should or is refused.

use std::collections::BTreeSet;
use std::fs;

use rollick::{Agent, Config, NativeEnvironments, Result};

use crate::off_policy::{ALGORITHMS, settings as off_policy};
use crate::{bits, config, refusal, trained, try_config};

const BASE: &str = "env.id=Pendulum-v1; steps=1200; env.n_envs=2; env.max_episode_steps=10; env.normalize_obs=true;
    env.normalize_reward=true; algo.n_steps=100; algo.learning_rate=3e-3; algo.ent_coef=0.01; algo.gae_lambda=0.9;
    algo.normalize_advantage=true; network.hidden=[8]; eval={every_steps=600}";

/// Each list is tried on the base with the settings before it.
const IN_CONTEXT: &[(&str, &[&str])] = &[
    (
        "algo.n_epochs=3",
        &[
            "algo.batch_size=32",
            "algo.n_epochs=2",
            "algo.objective=surrogate",
            "algo.objective=vanilla",
            "algo.clip_range=0.01",
            "algo.clip_range_vf=0.01",
            "algo.advantage_scope=rollout",
            "algo.vf_coef=2",
            "algo.max_grad_norm=inf",
            "algo.target_kl=1e-5",
            "algo.n_critic_updates=2",
        ],
    ),
    ("algo.n_critic_updates=2", &["algo.critic_learning_rate=0.01", "algo.n_critic_updates=3"]),
    (
        "optimizer={weight_decay=0.1}",
        &[
            "optimizer.kind=adamw",
            "optimizer.eps=0.01",
            "optimizer.betas=[0.5, 0.9]",
            "optimizer.weight_decay=0",
        ],
    ),
    ("optimizer.kind=rmsprop", &["optimizer.kind=rmsprop_tf", "optimizer.alpha=0.5"]),
    ("env.normalize_obs=false", &["env.normalize_leaves=['obs']"]),
    ("algo.use_sde=true", &["algo.sde_sample_freq=4"]),
    ("algo.entropy_mode=max", &["algo.entropy_stop_gradient=false", "algo.entropy_softplus=true"]),
    (
        "algo.name=a2c",
        &[
            "algo.vf_coef=2",
            "algo.max_grad_norm=0.01",
            "algo.use_rms_prop=false",
            "algo.rms_prop_eps=0.01",
        ],
    ),
    (
        "algo.name=vpg",
        &[
            "algo.max_grad_norm=0.01",
            "algo.critic_learning_rate=0.01",
            "algo.n_critic_updates=2",
            "algo.batch_size=32",
        ],
    ),
    (
        "algo.name=trpo; algo.target_kl=3; algo.cg_damping=0.001",
        &[
            "algo.target_kl=0.02",
            "algo.cg_max_steps=2",
            "algo.cg_damping=1",
            "algo.line_search_shrinking_factor=0.5",
            "algo.line_search_max_iter=1",
            "algo.sub_sampling_factor=2",
            "algo.n_critic_updates=2",
            "algo.batch_size=32",
        ],
    ),
    (
        "algo.n_epochs=1; network.memory.size=4",
        &[
            "network.memory.kind=gru",
            "network.memory.size=5",
            "network.memory.sequence_length=4",
            "network.critic={memoryless=true}",
        ],
    ),
    (
        "algo.n_epochs=1; env.id=CartPole-v1",
        &["network.q_head=true", "network.output.inverse_temperature=2"],
    ),
    ("algo.n_epochs=1; env.id=Goals-v0; env.n_envs=4", &["env.tasks=[{task=0}, {task=2}]"]),
];

/// These are tried with every algorithm.
const CHANGE_THE_WEIGHTS: &[&str] = &[
    "steps=1400",
    "seed=1",
    "env.id=MountainCarContinuous-v0",
    "env.n_envs=3",
    "env.max_episode_steps=11",
    "env.frame_stack=2",
    "env.reward_delay=3",
    "env.normalize_obs=false",
    "env.clip_obs=0.5",
    "env.normalize_reward=false",
    "env.clip_reward=0.1",
    "algo.learning_rate={linear=[3e-3, 0]}",
    "algo.n_steps=50",
    "algo.gamma=0.9",
    "algo.gae_lambda=0.4",
    "algo.critic_target=returns",
    "algo.normalize_advantage=false",
    "algo.positive_advantage=true",
    "algo.bessel_correction=true",
    "algo.ent_coef=0.1",
    "algo.ent_coef={linear=[0.01, 0.5]}",
    "optimizer.kind=rmsprop_tf",
    "algo.entropy_mode=max",
    "algo.entropy_estimate=sampled",
    "algo.entropy_softplus=true",
    "algo.use_sde=true",
    "env.sign_rewards=true",
    "network.encoder=[{linear=5}]",
    "network.memory={size=4}",
    "network.layers=['layer_norm']; network.hidden=none",
    "network.hidden=[8, 4]",
    "network.activation=relu",
    "network.layer_norm=true",
    "network.orthogonal=false",
    "network.critic={hidden=[3]}",
    "network.heads=2",
    "network.output.gain=1",
    "network.output.bias=0.5",
    "network.output.freeze_bias=true",
    "network.output.freeze_log_std=true",
    "network.output.clip_mean=0.001",
    "network.log_std_init=-1",
    "network.scale_actions=false",
    "stop.eval_return=-1e6",
    "stop.train_return=-1e6",
    "stop.episodes=30",
    "stop.seconds=1e-9",
];

const CHANGE_ONLY_THE_FILES: &[&str] = &[
    "algo.log_kl=true",
    "eval.every_steps=200",
    "eval.episodes=3",
    "eval.deterministic=false",
    "eval.max_steps=5",
    "eval.env.max_episode_steps=5",
    "log.every_steps=600",
    "log.episodes=true",
    "log.tensorboard=false",
    "log.timings=true; checkpoint.every_steps=1200",
    "log.trace=true; checkpoint.every_steps=1200",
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
    "log.info_sums=['x']",
    "log.info_means=['x']",
    "log.wandb={}",
    "env.atari=true",
    "env.terminal_on_life_loss=true",
    "env.global_state=true",
    "eval.task=0",
    "network.keys=['x']",
    "network.encoders={x='mlp'}",
    "network.channels=first",
    "network.pixels=true",
];

/// These need other environments or readers, or change only timing, and have tests of their own.
const TESTED_ELSEWHERE: &[&str] = &[
    "threads=",
    "device=",
    "precision=",
    "checkpoint.every_seconds=",
    "env.action_masks=",
    "log.histograms=",
    "network.action_bounds=",
    "start_from=",
    "fingerprint=",
    "losses=",
    "algo.module=",
    "stop.patience=",
    "algo.q_lambda=",
    "her.n_sampled_goal=",
    "her.goal_selection_strategy=",
    "algo.dataset=",
    "algo.validation=",
    "algo.class_weights=",
    "algo.logit_penalty=",
];

/// The tables whose settings are tried with their own methods.
const ADD_ONS: [&str; 5] = ["bonus", "advice", "regularizer", "task_embedding", "tune"];

/// The settings of add-ons that each loop and each algorithm has to honour.
const OF_ADD_ONS: &[(&str, &[&str])] = &[
    (
        "bonus.rnd={warm_up=50, every_steps=70, value_head=false}",
        &[
            "bonus.task_weight=0.5",
            "bonus.rnd.weight=0.3",
            "bonus.rnd.clip=1e-4",
            "bonus.rnd.warm_up=250",
            "bonus.rnd.every_steps=250",
            "bonus.rnd.normalize=deviation",
            "bonus.rnd.gamma=0.5",
            "bonus.rnd.value_head=true",
        ],
    ),
    ("bonus.icm={warm_up=50, every_steps=70}", &["bonus.icm.joint=true"]),
    (
        "regularizer.mirror={}",
        &["regularizer.mirror.policy_weight=5", "regularizer.mirror.value_weight=5"],
    ),
];

fn start(settings: &str) -> Result<Agent> {
    Agent::new(try_config(settings)?, &mut NativeEnvironments)
}

/// The weights, and what the folder holds just before the run's final save.
fn outcome(mut agent: Agent) -> (Vec<u32>, String) {
    let folder = tempfile::tempdir().unwrap();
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
    let lists = [CHANGE_THE_WEIGHTS, CHANGE_ONLY_THE_FILES, REFUSED_HERE, TESTED_ELSEWHERE];
    let in_context = IN_CONTEXT.iter().chain(off_policy::IN_CONTEXT).map(|(_, changes)| *changes);
    let changes = lists.into_iter().chain([off_policy::COMMON]).chain(in_context).flatten();
    let key = |change: &&str| {
        change.split(['=']).next().unwrap().split('.').take(2).collect::<Vec<_>>().join(".")
    };
    let listed: BTreeSet<_> = changes.map(key).collect();
    let keys = rollick::config::keys()
        .into_iter()
        .map(|(table, key)| format!("{table}.{key}").trim_start_matches('.').to_owned())
        .filter(|key| !ADD_ONS.iter().any(|table| key.starts_with(table)));
    assert_eq!(listed, keys.collect());
}

#[test]
fn each_setting_changes_what_it_should_and_nothing_more() {
    let outcome = |change| outcome(start(&format!("{BASE}; {change}")).unwrap());
    let base = outcome("");
    assert!(outcome("") == base);
    for change in CHANGE_ONLY_THE_FILES {
        let (weights, files) = outcome(change);
        assert!(weights == base.0 && files != base.1, "{change}");
    }

    let algorithms = ["algo.n_epochs=2", "algo.name=a2c", "algo.name=vpg", "algo.name=trpo"];
    let common = algorithms.map(|algorithm| (algorithm, CHANGE_THE_WEIGHTS));
    for (context, changes) in common.iter().chain(IN_CONTEXT) {
        let weights = |change| bits(&mut trained(&format!("{BASE}; {context}; {change}")));
        let unchanged = weights("");
        for change in *changes {
            assert!(weights(change) != unchanged, "{context}: {change} left the weights alone");
        }
    }
}

/// Each change that gives another config, but neither another outcome nor a refusal by its name.
fn ignored<'a>(base: &str, changes: impl IntoIterator<Item = &'a &'a str>) -> Vec<String> {
    let agent = start(base).unwrap();
    let (config, unchanged): (Config, _) = (agent.config().clone(), outcome(agent));
    let is_ignored = |change: &&&str| match start(&format!("{base}; {change}")) {
        Ok(agent) => *agent.config() != config && outcome(agent) == unchanged,
        Err(refusal) => {
            // It names the key, or the inner table that holds it.
            let key = change.split('=').next().unwrap();
            !key.split('.').skip(1).any(|name| refusal.to_string().contains(name))
        }
    };
    let name = config.algo.name();
    changes.into_iter().filter(is_ignored).map(|change| format!("{name}: {change}")).collect()
}

#[test]
fn with_every_algorithm_a_setting_changes_something_or_is_refused_by_name() {
    // CartPole's returns differ only in episodes that are long enough to fail, and its rewards are
    // their own signs unless they are summed.
    let watched = "steps=1200; eval={every_steps=600}";
    let off_policy = ALGORITHMS.map(|algo| {
        let limit = if algo == "dqn" { 200 } else { 10 };
        let more = format!("algo.train_freq=10; env={{reward_delay=2, max_episode_steps={limit}}}");
        off_policy::settings(algo, &more)
    });
    let cloning = "env.id=CartPole-v1; env.normalize_obs=true; network.hidden=[8];
        algo={name='bc', dataset='tests/stored/demonstrations.npz'}";
    let on_policy = ["ppo", "a2c", "vpg", "trpo"].map(|algo| format!("{BASE}; algo.name={algo}"));

    let pqn = "env={id='CartPole-v1', reward_delay=2}; algo.name=pqn; network.hidden=[8]";

    let mut found = Vec::new();
    for base in off_policy.iter().map(String::as_str).chain([cloning, pqn]) {
        let lists = [CHANGE_THE_WEIGHTS, CHANGE_ONLY_THE_FILES, REFUSED_HERE, off_policy::COMMON];
        // Another environment would not fit the algorithm, or the demonstrations.
        let changes = lists.into_iter().flatten().filter(|change| !change.starts_with("env.id"));
        found.extend(ignored(&format!("{base}; {watched}"), changes));
    }
    for base in on_policy.iter().chain(&off_policy).chain([&format!("{pqn}; {watched}")]) {
        for (context, changes) in OF_ADD_ONS {
            found.extend(ignored(&format!("{base}; {context}"), *changes));
        }
    }
    assert_eq!(found, [""; 0]);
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
        "env.tasks=[]; env.id=Goals-v0",
        "stop.eval_return=475",
        "algo.use_sde=true",
        "algo.sde_sample_freq=4",
        "algo.entropy_mode=max",
        "algo.entropy_estimate=sampled",
        "algo.ent_coef=0.1; algo.entropy_mode=none",
        "algo.entropy_stop_gradient=true; algo.ent_coef=0.1",
        "algo.clip_range=0.1; algo.objective=vanilla",
        "algo.critic_learning_rate=0.1",
        "algo.critic_target=returns; algo.name=a2c",
        "algo.vf_coef=1; algo.n_critic_updates=1",
        "algo.vf_coef=1; network.critic=linear",
        "algo.learning_rate=0.1; algo.name=trpo; network.critic=linear",
        "algo.rms_prop_eps=0.1; algo.name=a2c; algo.use_rms_prop=false",
        "algo.clip_range_vf=1; network.q_head=true",
        "network.critic=shared; algo.name=trpo",
        "network.critic=shared; algo.name=vpg",
        "network.critic=gap",
        "network.output.clip_mean=1",
        "network.output.freeze_log_std=true",
        "network.output.freeze_log_std=true; env.id=Pendulum-v1; optimizer.kind=adamw",
        "network.output.freeze_bias=true; optimizer.weight_decay=0.1",
        "network.output.inverse_temperature=2; env.id=Pendulum-v1",
        "network.critic.memoryless=true",
        "network.encoder=small_cnn",
        "network.layers=['relu']; network.hidden=[4]",
        "network.q_head=true; env.id=Pendulum-v1",
        "log.histograms=true; log.tensorboard=false",
    ];

    for change in without_effect.iter().chain(REFUSED_HERE) {
        let error = refusal(&mut NativeEnvironments, &format!("env.id=CartPole-v1; {change}"));
        assert!(error.starts_with(change.split('=').next().unwrap()), "{change}: {error}");
    }
}
