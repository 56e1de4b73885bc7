//! Regularisers, in both loops.

mod settings;

use rollick::env::Space;
use rollick::{Agent, Simulated};

use crate::off_policy::brisk;
use crate::probe::Probe;
use crate::resuming::assert_resumes_exactly;
use crate::walk::Walk;
use crate::{bits, metric, trained, trained_on};

const REGULARIZERS: [&str; 4] = ["bottleneck", "randomize", "mixreg", "mirror"];
const CATCH: &str = "env.id=Catch-v0; steps=400; env.n_envs=4; network.encoder=[{conv={channels=2, kernel=3}}, 'relu', {linear=8}]";
const ALGORITHMS: [&str; 5] = [
    "algo={name='ppo', n_steps=25, n_epochs=2}",
    "algo={name='a2c', n_steps=25}",
    "algo={name='vpg', n_steps=25, n_critic_updates=1}",
    "algo={name='trpo', n_steps=25, n_critic_updates=1}",
    "algo={name='dqn', batch_size=16}",
];
const STACK: &str = "regularizer={bottleneck={size=8, samples=2}, randomize={}, mirror={}}; bonus.rnd={warm_up=50, every_steps=70};
    network.memory={size=4, sequence_length=5}";

#[test]
fn with_its_defaults_each_one_changes_what_ppo_learns_on_catch() {
    let weights = |more: &str| {
        bits(&mut trained(&format!(
            "env.id=Catch-v0; steps=256; algo={{n_steps=64, n_epochs=2}}; {more}"
        )))
    };
    let plain = weights("");
    for name in REGULARIZERS {
        assert!(weights(&format!("regularizer.{name}={{}}")) != plain, "{name}");
    }
}

#[test]
fn at_its_neutral_settings_each_one_is_the_plain_algorithm() {
    let neutral = [
        "randomize={clean_probability=1, eval_draws=0}",
        "mixreg={mode='nomix'}",
        "mirror={policy_weight=0, value_weight=0}",
        "bottleneck={noise='off', weight_decay=0}",
    ];
    for algo in &ALGORITHMS[..4] {
        let run = |more: &str| trained(&format!("{CATCH}; {algo}; {more}"));
        let plain = bits(&mut run(""));
        for table in neutral {
            let weights = bits(&mut run(&format!("regularizer.{table}")));
            let agree =
                |(a, b): (&u32, &u32)| (f32::from_bits(*a) - f32::from_bits(*b)).abs() < 1e-5;
            assert!(weights.iter().zip(&plain).all(agree), "{table} with {algo}");
        }
        assert_eq!(
            metric(
                &run("regularizer.randomize.clean_probability=1"),
                "regularizer/randomize/feature_loss"
            ),
            0.0
        );
    }
}

#[test]
fn a_bottleneck_without_noise_is_an_ordinary_layer() {
    let actor = |table: &str| -> Vec<_> {
        let settings = format!(
            "{CATCH}; {}; regularizer.bottleneck={{size=16, weight_decay=0, {table}}}",
            ALGORITHMS[0]
        );
        let weights = trained(&settings).policy().parameters().collect::<Vec<_>>();
        weights
            .into_iter()
            .filter(|(name, ..)| !name.contains("deviation"))
            .flat_map(|(.., values)| values)
            .collect()
    };
    let plain = actor("noise='dropout', dropout=0, sni=false");
    for table in ["noise='dropout', dropout=0, samples=3", "beta=0, deterministic_share=1"] {
        assert!(actor(table).iter().zip(&plain).all(|(a, b)| (a - b).abs() < 1e-5), "{table}");
    }
}

#[test]
fn the_ratio_starts_at_one_unless_acting_is_noisy() {
    let kl = |more: &str| {
        let settings =
            format!("{CATCH}; algo={{n_steps=13, learning_rate=0}}; network.output.gain=1; {more}");
        metric(&trained(&settings), "train/half_squared_log_ratio")
    };
    assert_eq!(kl(&format!("{STACK}; regularizer.randomize.clean_probability=0")), 0.0);
    assert!(kl("regularizer.bottleneck={noise='dropout', sni=false}") > 1e-6);
}

#[test]
fn trpo_keeps_its_limit_under_every_regulariser() {
    for more in [STACK, "regularizer={mixreg={}, mirror={}, bottleneck={noise='dropout', size=8}}"]
    {
        let agent = trained(&format!("{CATCH}; {}; algo.log_kl=true; {more}", ALGORITHMS[3]));
        assert!((1e-4..=0.01).contains(&metric(&agent, "train/kl")), "{more}");
    }
}

#[test]
fn mixreg_learns_a_line_between_two_observations_and_mixobs_a_step() {
    // The first step shows 0 and pays 0, and the second shows 1 and pays 1.
    let probe = Probe {
        observe: |age| age,
        reward: |age, _| f64::from(age) - 1.0,
        terminates_at: 2.0,
        ..Probe::default()
    };
    let ppo = "env.id=probe; steps=20k; network.hidden=[16]; algo={n_steps=128, learning_rate={linear=[1e-2, 0]}, max_grad_norm=inf}";
    for algo in [ppo.to_owned(), brisk("dqn") + "; steps=4k"] {
        for (mode, expected) in [("mixreg", [0.25, 0.75]), ("mixobs", [0.0, 1.0])] {
            let settings =
                format!("{algo}; algo.gamma=0; regularizer.mixreg={{mode='{mode}', alpha=1}}");
            let mut agent = trained_on(&mut probe.clone().environments(), &settings);
            for (observation, expected) in [0.25, 0.75].into_iter().zip(expected) {
                let value = agent
                    .policy()
                    .value(&Probe::observation(observation), &Default::default())
                    .unwrap()[0];
                assert!((value - expected).abs() < 0.08, "{mode} at {observation}: {value}");
            }
        }
    }
}

#[test]
fn mirroring_makes_every_kind_of_learner_more_symmetric() {
    let continuous = ["ddpg", "td3", "sac", "naf", "rdpg"]
        .map(|algo| format!("{}; env.id=Pendulum-v1; steps=600", brisk(algo)));
    let others = [
        "env.id=CartPole-v1; steps=2k; algo={n_steps=100, learning_rate=3e-3}; network.memory.size=4".to_owned(),
        "env={id='Pendulum-v1', normalize_reward=true}; steps=2k; algo={name='trpo', n_steps=200, learning_rate=1e-2}".to_owned(),
        brisk("dqn") + "; env.id=CartPole-v1; steps=600",
    ];
    for algo in continuous.into_iter().chain(others) {
        let asymmetry = |policy: f64, value: f64, key: &str| {
            let value = if algo.contains("dqn") { 0.5 } else { value };
            let agent = trained(&format!(
                "{algo}; regularizer.mirror={{policy_weight={policy}, value_weight={value}}}"
            ));
            agent.metrics().get(&format!("regularizer/mirror/{key}_loss")).unwrap_or(f64::NAN)
        };
        assert!(asymmetry(100.0, 0.0, "policy") < 0.5 * asymmetry(0.0, 0.0, "policy"), "{algo}");
        let (with, without) = (asymmetry(0.0, 100.0, "value"), asymmetry(0.0, 0.0, "value"));
        assert!(algo.contains("dqn") || with < 0.5 * without, "{algo}: {with} {without}");
    }
}

#[test]
fn they_take_dicts_masks_and_stacked_frames() {
    let maps = "mirror={flip='vertical', observation_order=[1, 0, 2], action_order=[2, 1, 0]}";
    for algo in ALGORITHMS {
        let mut walk =
            Simulated(Walk { action: Space::discrete(3), has_image: true, has_masks: true });
        let settings = format!(
            "env.id=walk; steps=300; env.n_envs=4; env.frame_stack=2; {algo};
            regularizer={{mixreg={{}}, randomize={{clean_probability=0}}, bottleneck.size=4, {maps}}}"
        );
        let agent: Agent = trained_on(&mut walk, &settings);
        for key in ["mirror/policy_loss", "randomize/feature_loss", "bottleneck/bits"] {
            assert!(metric(&agent, &format!("regularizer/{key}")) > 0.0, "{algo}");
        }
    }
}

fn stacked() -> Vec<String> {
    let mixed = "regularizer={mixreg={}, bottleneck={noise='dropout', size=8}}";
    vec![
        format!("{CATCH}; {}; {STACK}", ALGORITHMS[0]),
        format!("{CATCH}; {}; {STACK}", ALGORITHMS[3]),
        format!("{CATCH}; {}; {STACK}", ALGORITHMS[4]),
        format!("{CATCH}; {}; {mixed}; regularizer.bottleneck.sni=false", ALGORITHMS[0]),
        format!("{CATCH}; {}; {mixed}", ALGORITHMS[4]),
        format!("{}; env.id=Pendulum-v1; steps=400; regularizer.mirror={{}}", brisk("rdpg")),
    ]
}

#[test]
fn stacked_on_memory_and_a_bonus_they_resume_to_the_same_files() {
    stacked().iter().for_each(|settings| drop(assert_resumes_exactly(settings, 100)));
}

#[test]
fn threads_change_no_bit() {
    for settings in stacked() {
        let settings =
            format!("{settings}; steps=200; network.hidden=[128, 128]; algo.batch_size=100");
        let weights = |threads| bits(&mut trained(&format!("{settings}; threads={threads}")));
        assert!(weights(1) == weights(3), "{settings}");
    }
}
