//! No setting of a bonus is silently ignored.

use std::collections::BTreeSet;

use rollick::NativeEnvironments;

use super::{BONUSES, eager};
use crate::{bits, refusal, trained};

const BASE: &str =
    "env.id=Pendulum-v1; steps=600; env.n_envs=2; env.max_episode_steps=50; algo.n_steps=50;
    algo.n_epochs=1; network.hidden=[8]";

/// These are tried with every bonus.
const COMMON: &[&str] = &[
    "weight=0.3",
    "clip=1e-4",
    "warm_up=250",
    "every_steps=200",
    "encoder=[{linear=5}]",
    "features=3",
    "learning_rate=0.02",
    "batch_size=20",
    "n_epochs=2",
];

/// Each list is tried with the bonus and the keys before it.
const OWN: &[(&str, &str, &[&str])] = &[
    ("noveld", "", &["alpha=1"]),
    ("noveld", "", &["lifelong=false"]),
    ("noveld", "lifelong=false", &["memory_size=1"]),
    (
        "icm",
        "",
        &[
            "forward_ratio=0.9",
            "loss_weight=1e-9",
            "random_features=true",
            "forward_trains_features=false",
            "joint=true",
            "hidden_size=5",
        ],
    ),
    ("icm", "normalize='off'", &["strength=0.1"]),
    ("rnd", "", &["statistics='fixed'", "noisy=true", "mean=[0], deviation=[1]"]),
    ("rnd", "mean=[0], deviation=[1]", &["mean=[1, 0, 0]", "deviation=[1, 2, 3]"]),
    (
        "episodic",
        "",
        &[
            "reach=2",
            "gap_factor=2",
            "offset=1",
            "threshold=0.5",
            "online=false",
            "hidden_size=5",
            "buffer_size=150",
        ],
    ),
    (
        "episodic",
        "threshold=1, memory_size=4",
        &["similarity='max'", "similarity='tenth_largest'", "memory_size=5", "replacement='fifo'"],
    ),
    (
        "drop_bottleneck",
        "learning_rate=0.01",
        &[
            "comparisons=2",
            "nearest=true",
            "beta=10",
            "discriminator_steps=3",
            "memory_size=3",
            "joint=true",
            "mask_samples=2",
        ],
    ),
    ("drop_bottleneck", "joint=true", &["loss_weight=100"]),
    (
        "ensemble",
        "",
        &[
            "form='max'",
            "form='mean'",
            "form='mixture'",
            "form='min'",
            "members=3",
            "weight_decay=1",
            "min_deviation=1",
            "hidden_size=5",
            "buffer_size=150",
        ],
    ),
];

/// These, in this context, are tried with every bonus too.
const OF_PAYMENT: (&str, &[&str]) = (
    "normalize='discounted', value_head=false",
    &[
        "normalize='deviation'",
        "normalize='standard'",
        "normalize='off'",
        "value_head=true",
        "gamma=0.5",
    ],
);

fn cases(name: &str) -> impl Iterator<Item = (&str, &[&str])> {
    let own = OWN.iter().filter(move |(bonus, ..)| *bonus == name);
    [("", COMMON), OF_PAYMENT]
        .into_iter()
        .chain(own.map(|&(_, context, changes)| (context, changes)))
}

#[test]
fn every_setting_is_covered_here() {
    let schema = rollick::config::schema();
    for (name, table) in
        BONUSES.iter().zip(["NovelD", "Icm", "Rnd", "Episodic", "DropBottleneck", "Ensemble"])
    {
        let changes = cases(name).flat_map(|(_, changes)| changes);
        let listed: BTreeSet<_> = changes.map(|change| change.split('=').next().unwrap()).collect();
        let keys = schema["definitions"][table]["properties"].as_object().unwrap().keys();
        assert_eq!(listed, keys.map(String::as_str).collect());
    }
}

#[test]
fn each_setting_changes_the_policy() {
    for name in BONUSES {
        for (context, changes) in cases(name) {
            // Counting needs observations that repeat, and has no network to set.
            let counts = changes.iter().chain([&context]).any(|own| own.contains("lifelong"));
            let own = if counts { "env.id=Rooms-v0".into() } else { eager(name) };
            let base = format!("{BASE}; {own}; bonus.{name}={{{context}}}");
            let weights =
                |change| bits(&mut trained(&format!("{base}; bonus.{name}={{{change}}}")));
            let unchanged = weights("");
            for change in changes {
                assert!(weights(change) != unchanged, "{name}, {context}: {change} had no effect");
            }
        }
    }
}

#[test]
fn a_setting_that_cannot_work_is_refused_by_name() {
    let changes = [
        "bonus.task_weight=2",
        "bonus.icm.joint=true; algo.name=trpo",
        "bonus.drop_bottleneck.joint=true; algo.name=dqn",
        "bonus.rnd.value_head=true; algo.name=dqn",
        "bonus.noveld.gamma=0.5",
        "bonus.icm.n_epochs=2; bonus.icm.joint=true",
        "bonus.icm.learning_rate=0.1; bonus.icm.joint=true",
        "bonus.icm.strength=1; bonus.icm.normalize=deviation",
        "bonus.icm.forward_trains_features=true; bonus.icm.random_features=true",
        "bonus.icm.weight=nan",
        "bonus.icm.every_steps=0",
        "bonus.icm.encoder=nature_cnn",
        "bonus.rnd.mean=[0]",
        "bonus.rnd.mean=[0, 0]; bonus.rnd.deviation=[1]",
        "bonus.rnd.deviation=[0]; bonus.rnd.mean=[0]",
        "bonus.rnd.statistics=fixed; bonus.rnd={mean=[0], deviation=[1]}",
        "bonus.episodic.memory_size=0",
        "bonus.drop_bottleneck.loss_weight=2",
        "bonus.drop_bottleneck.mode=transition",
        "bonus.noveld.features=4; bonus.noveld.lifelong=false",
        "bonus.ensemble.members=1; bonus.ensemble.form=disagreement",
        "bonus.own.mine={}",
    ];
    for change in changes {
        let error = refusal(&mut NativeEnvironments, &format!("env.id=CartPole-v1; {change}"));
        assert!(error.starts_with(change.split('=').next().unwrap()), "{change}: {error}");
    }

    let vast =
        "env.id=Rooms-v0; env.n_envs=60k; algo.n_steps=1; bonus.drop_bottleneck.memory_size=65k";
    assert!(refusal(&mut NativeEnvironments, vast).contains("[bonus]"));
}
