//! Exploration bonuses, in both loops.

mod paying;
mod repeating;
mod settings;

use rollick::env::Space;

use crate::probe::mixed_actions;
use crate::walk::Walk;
use crate::{bits, metric, trained, trained_on};

const BONUSES: [&str; 6] = ["noveld", "icm", "rnd", "episodic", "drop_bottleneck", "ensemble"];

/// A bonus that learns soon and often.
fn eager(name: &str) -> String {
    format!("bonus.{name}={{warm_up=50, every_steps=70, batch_size=32}}")
}

fn all_eager() -> String {
    BONUSES.map(eager).join("; ")
}

#[test]
fn with_its_defaults_each_bonus_soon_changes_what_is_learned() {
    let algorithms = [
        "algo={n_steps=128, batch_size=256, n_epochs=1}",
        "algo={name='trpo', n_steps=128, cg_max_steps=2, n_critic_updates=1}",
        "algo={name='dqn', train_freq=32}",
    ];
    for algo in algorithms {
        let settings =
            format!("env.id=Rooms-v0; steps=18k; env.n_envs=8; network.hidden=[16]; {algo}");
        let plain = bits(&mut trained(&settings));
        for name in BONUSES {
            let weights = bits(&mut trained(&format!("{settings}; bonus.{name}={{}}")));
            assert!(weights != plain, "{name} with {algo}");
        }
    }
}

#[test]
fn every_bonus_pays_on_images_dicts_masks_and_any_actions() {
    let cases = [
        ("algo={n_steps=25, n_epochs=1}", mixed_actions(), false),
        ("algo={name='a2c'}; network.memory.size=4", Space::discrete(3), true),
        ("algo={name='dqn', n_steps=2}; network.memory.size=4", Space::discrete(3), true),
        (
            "algo={name='sac', batch_size=8, train_freq=8}",
            Space::floats(&[2.0; 2], &[5.0; 2]),
            false,
        ),
    ];
    for (algo, action, has_masks) in cases {
        let mut walk = rollick::Simulated(Walk { action, has_image: true, has_masks });
        let base = "env.id=walk; steps=400; env.n_envs=4; env.frame_stack=2; network.hidden=[8]";
        let agent = trained_on(&mut walk, &format!("{base}; {algo}; {}", all_eager()));
        for name in BONUSES {
            for key in ["score", "reward", "loss"] {
                assert_ne!(metric(&agent, &format!("bonus/{name}/{key}")), 0.0, "{algo}");
            }
        }
    }
}

#[test]
fn histograms_show_the_rewards_and_each_features_drop_probability_and_entropy() {
    let settings = "env.id=Rooms-v0; steps=200; algo.n_steps=100; log.histograms=true";
    let config = crate::config(&format!("{settings}; {}", eager("drop_bottleneck")));
    let (mut agent, folder) = (
        rollick::Agent::new(config, &mut rollick::NativeEnvironments).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    agent.record_to(&folder).and_then(|()| agent.train()).unwrap();

    let mut files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let events =
        std::fs::read(files.find(|path| path.to_string_lossy().contains("tfevents")).unwrap())
            .unwrap();
    for name in ["rewards", "drop_probabilities", "entropies"] {
        assert!(
            String::from_utf8_lossy(&events).contains(&format!("bonus/drop_bottleneck/{name}"))
        );
    }
}

#[test]
fn a_policy_file_holds_nothing_of_the_bonuses() {
    let file = |bonuses: &str| {
        let (settings, file) = (
            "env.id=Rooms-v0; steps=200; algo.n_steps=100",
            tempfile::NamedTempFile::new().unwrap(),
        );
        trained(&format!("{settings}; {bonuses}")).policy().save(&file).unwrap();
        std::fs::read(&file).unwrap()
    };
    let curious = file(&all_eager());
    assert_eq!(curious.len(), file("").len());
    assert!(!String::from_utf8_lossy(&curious).contains("bonus"));
}
