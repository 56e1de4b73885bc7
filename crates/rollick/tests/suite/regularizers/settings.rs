//! No setting of a regulariser is silently ignored, and no pairing that makes no sense is taken.

use std::collections::BTreeSet;

use rollick::NativeEnvironments;

use super::{ALGORITHMS, CATCH};
use crate::{bits, refusal, trained};

/// Each list is tried in the table, and with the keys, before it.
const OF_ANY_ALGORITHM: &[(&str, &str, &[&str])] = &[
    (
        "bottleneck",
        "size=8",
        &[
            "noise='dropout'",
            "size=9",
            "beta=0.1",
            "deterministic_share=0",
            "samples=2",
            "weight_decay=0.1",
        ],
    ),
    ("bottleneck", "size=8, noise='dropout'", &["dropout=0.5"]),
    ("randomize", "", &["clean_probability=0.9", "feature_matching=1"]),
    ("mixreg", "", &["mode='mixobs'", "mode='nomix'", "alpha=2"]),
    (
        "mirror",
        "flip='horizontal', action_order=[2, 1, 0]",
        &["flip='vertical'", "action_order=[0, 1, 2]", "policy_weight=5"],
    ),
];
const OF_PPO: &[(&str, &str, &[&str])] = &[
    ("bottleneck", "size=8", &["sni=false"]),
    ("randomize", "", &["eval_draws=2"]),
    ("mirror", "", &["loss='kl'", "value_weight=2"]),
];
const ON_PENDULUM: &[(&str, &str, &[&str])] = &[(
    "mirror",
    "observation_signs=[1, -1, -1], action_signs=[-1]",
    &["observation_signs=[1, 1, -1]", "observation_order=[0, 2, 1]", "action_signs=[1]"],
)];

#[test]
fn every_setting_is_covered_here() {
    let schema = rollick::config::schema();
    for table in ["Bottleneck", "Randomize", "Mixreg", "Mirror"] {
        let cases = [OF_ANY_ALGORITHM, OF_PPO, ON_PENDULUM].concat().into_iter();
        let changes = cases
            .filter(|(name, ..)| *name == table.to_lowercase())
            .flat_map(|(.., changes)| changes);
        let listed: BTreeSet<_> = changes.map(|change| change.split('=').next().unwrap()).collect();
        let keys = schema["definitions"][table]["properties"].as_object().unwrap().keys();
        assert_eq!(listed, keys.map(String::as_str).collect());
    }
}

#[test]
fn each_setting_changes_the_policy() {
    let of_any = ALGORITHMS.map(|algo| (format!("{CATCH}; {algo}"), OF_ANY_ALGORITHM));
    let of_ppo = [(CATCH, OF_PPO), ("env.id=Pendulum-v1; steps=100", ON_PENDULUM)];
    let of_ppo = of_ppo.map(|(env, cases)| (format!("{env}; {}", ALGORITHMS[0]), cases));

    for (base, cases) in of_any.into_iter().chain(of_ppo) {
        for (name, context, changes) in cases {
            let weights = |change| {
                bits(&mut trained(&format!(
                    "{base}; regularizer.{name}={{{context}}}; regularizer.{name}={{{change}}}"
                )))
            };
            let unchanged = weights("");
            changes.iter().for_each(|change| {
                assert!(weights(change) != unchanged, "{base}: {name}.{change}")
            });
        }
    }
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let changes = [
        "bottleneck={}; algo.name=sac",
        "bottleneck.sni=false; algo.name=trpo",
        "bottleneck.sni=false; algo.name=dqn",
        "bottleneck.dropout=0.5",
        "bottleneck.beta=1; regularizer.bottleneck.noise=dropout",
        "bottleneck.samples=2; regularizer.bottleneck.sni=false",
        "bottleneck.size=4; regularizer.bottleneck.noise=off",
        "randomize={}",
        "randomize.eval_draws=2; env.id=Catch-v0; network.memory={}",
        "randomize={}; env.id=Catch-v0; network.critic=linear",
        "mixreg={}; network.memory={}",
        "mixreg={}; algo.target_kl=0.1",
        "mixreg={}; algo={name='dqn', prioritized=true}",
        "mixreg.alpha=0",
        "mirror={}; env.id=MountainCar-v0",
        "mirror={}; algo={name='bc', dataset='given'}",
        "mirror.flip=horizontal",
        "mirror.loss=kl; env.id=Pendulum-v1",
        "mirror.value_weight=1; algo.name=dqn",
        "mirror.observation_order=[1, 2, 0, 3]",
        "mirror.observation_order=[9, 1, 2, 3]",
        "mirror.observation_signs=[-1]",
        "mirror.observation_signs=[-1, 2, 1, 1]",
        "mirror.observation_signs=[-1, 1, 1, 1]; regularizer.mirror.observation_order=[1, 0, 2, 3]",
        "mirror.action_order=none; regularizer.mirror.observation_signs=[-1, 1, 1, 1]",
        "mirror.action_signs=[-1, -1]; regularizer.mirror.observation_signs=[-1, 1, 1, 1]",
    ];
    for change in changes.map(|change| format!("regularizer.{change}")) {
        let error = refusal(&mut NativeEnvironments, &format!("env.id=CartPole-v1; {change}"));
        assert!(
            error.starts_with(&format!("{} ", change.split('=').next().unwrap())),
            "{change}: {error}"
        );
    }
}
