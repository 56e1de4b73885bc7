//! Recording demonstrations, and cloning them.

mod text;

use std::fs;

use rollick::env::Space;
use rollick::{Agent, Environments, NativeEnvironments, Recipe, Settings, Simulated};
use tempfile::TempDir;

use crate::probe::{Probe, mixed_actions};
use crate::resuming::assert_resumes_exactly;
use crate::walk::Walk;
use crate::{bits, config, metric, refusal, trained, trained_on};

/// A dataset's file, and the settings that clone it.
struct Dataset(#[allow(dead_code, reason = "it holds the file")] TempDir, String);

impl Dataset {
    fn made(name: &str, write: impl FnOnce(&std::path::Path)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        write(&path);
        Self(folder, format!("algo={{name='bc', dataset={path:?}}}"))
    }

    fn of_text(text: impl AsRef<[u8]>) -> Self {
        Self::made("demonstrations.CSV", |path| fs::write(path, text).unwrap())
    }

    fn recorded(expert: &mut Agent, environments: &mut dyn Environments, episodes: usize) -> Self {
        let mut changes = Settings::default();
        changes.assign(&format!("eval={{episodes={episodes}, max_steps=200}}")).unwrap();
        Self::made("recorded.npz", |path| {
            drop(expert.policy().record_episodes(changes, environments, path).unwrap())
        })
    }
}

fn expert(env: &str) -> Agent {
    let mut settings = Recipe::find("ppo", env).unwrap().settings().unwrap();
    settings.assign("threads=1").unwrap();
    let mut agent = Agent::new(settings.resolve().unwrap(), &mut NativeEnvironments).unwrap();
    agent.train().map(|_| agent).unwrap()
}

fn score(agent: &mut Agent) -> f64 {
    let mut changes = Settings::default();
    changes.assign("eval.episodes=50").and(changes.assign("seed=1")).unwrap();
    agent.policy().evaluate(changes, &mut NativeEnvironments).unwrap().mean_return()
}

/// A model of biases alone, on three samples of action 0 to each of action 1.
fn cloned_biases(settings: &str) -> (f32, Agent) {
    let data = Dataset::of_text("obs,action\n0,0\n0,0\n0,1\n0,0");
    let base = "env.id=probe; steps=8k; network.hidden=[]; algo.learning_rate={linear=[0.02, 0]}";
    let mut agent = trained_on(
        &mut Probe::default().environments(),
        &format!("{base}; {}; {settings}", data.1),
    );
    (agent.policy().probabilities(&Probe::observation(0.0), &Default::default()).unwrap()[0], agent)
}

#[test]
fn biases_alone_learn_the_share_of_each_label() {
    let (chance, agent) = cloned_biases("");
    assert!((chance - 0.75).abs() < 1e-4 && (metric(&agent, "train/loss") - 0.562335).abs() < 1e-5);
    assert!((metric(&agent, "train/entropy") - 0.562335).abs() < 1e-4);
    assert_eq!(metric(&agent, "train/accuracy"), 0.75);

    // With logits of ±x, the penalty c·x² balances the labels where σ(2x) = 0.75 − c·x.
    let cases = [
        ("algo.class_weights=[1, 3]", 0.5),
        ("algo.logit_penalty=1", 0.582820),
        ("algo.logit_penalty=4; network.output.inverse_temperature=2", 0.582820),
        ("network.output.freeze_bias=true", 0.5),
    ];
    for (settings, expected) in cases {
        let chance = cloned_biases(settings).0;
        assert!((chance - expected).abs() < 1e-4, "{settings}: {chance}");
    }
}

#[test]
fn continuous_actions_are_cloned_in_the_environments_units() {
    let data = Dataset::of_text("obs,action\n1,14\n1,18");
    let mut probe =
        Probe { action: Space::floats(&[10.0], &[30.0]), ..Probe::default() }.environments();
    let mut agent = trained_on(
        &mut probe,
        &format!(
            "env.id=probe; steps=4k; algo.learning_rate={{linear=[0.02, 0]}}; network.hidden=[]; {}",
            data.1
        ),
    );
    let action = agent.policy().act(&Probe::observation(1.0), &mut Default::default()).unwrap()[0];
    // The best Gaussian has a mean of 16 and a deviation of 2, and so a loss of ½ log(8πe).
    assert!((action - 16.0).abs() < 1e-2 && (metric(&agent, "train/loss") - 2.112086).abs() < 1e-3);
    assert!((metric(&agent, "train/squared_error") - 4.0).abs() < 1e-2);
}

#[test]
fn forty_acrobot_episodes_are_enough_and_ppo_starts_at_the_clones_score() {
    let data = Dataset::recorded(&mut expert("Acrobot-v1"), &mut NativeEnvironments, 40);
    let mut clone = trained(&format!("env.id=Acrobot-v1; {}", data.1));
    assert!(score(&mut clone) > -120.0 && metric(&clone, "validation/accuracy") > 0.9);

    let file = tempfile::NamedTempFile::new().unwrap();
    clone.policy().save(&file).unwrap();
    let ppo = config(&format!("env.id=Acrobot-v1; start_from={:?}", file.path()));
    assert_eq!(score(&mut Agent::new(ppo, &mut NativeEnvironments).unwrap()), score(&mut clone));
}

#[test]
fn a_clone_with_memory_or_enough_frames_recalls_the_cue() {
    let data = Dataset::recorded(&mut expert("Cue-v0"), &mut NativeEnvironments, 200);
    let clone = |more: &str| {
        score(&mut trained(&format!(
            "env.id=Cue-v0; steps=60k; algo.learning_rate=3e-3; {}; {more}",
            data.1
        )))
    };
    assert_eq!(clone("network.memory.size=16"), 1.0);
    assert_eq!(clone("env.frame_stack=9"), 1.0);
    assert!(clone("").abs() < 0.5);
}

#[test]
fn a_state_is_carried_from_one_sequence_to_the_next() {
    let data = Dataset::recorded(
        &mut trained("env.id=CartPole-v1; steps=1; algo.n_steps=8"),
        &mut NativeEnvironments,
        20,
    );
    let losses = |len| {
        let network =
            format!("network={{memory={{size=4, sequence_length={len}}}, output.gain=3}}");
        let agent = trained(&format!(
            "env.id=CartPole-v1; steps=10k; {}; algo.learning_rate=0; {network}",
            data.1
        ));
        metric(&agent, "validation/loss")
    };
    assert!([1, 3].into_iter().all(|len| (losses(len) - losses(200)).abs() < 1e-7));
}

#[test]
fn validation_holds_out_whole_episodes() {
    // Each episode has its own observation and a label that nothing else foretells.
    let rows = (0..400).map(|row: u32| format!("{0},{0},{1}\n", row / 20, row / 20 % 2));
    let data = Dataset::of_text(format!("episode,obs,action\n{}", rows.collect::<String>()));
    let settings =
        format!("env.id=probe; steps=300; {}; algo={{validation=0.25, batch_size=7}}", data.1);
    let mut agent =
        Agent::new(config(&format!("{settings}; steps=1k")), &mut Probe::default().environments())
            .unwrap();
    agent.update().unwrap();
    assert_eq!(agent.steps(), 300);
    assert_eq!((5.0 * metric(&agent, "validation/accuracy")).fract(), 0.0);
}

#[test]
fn images_dicts_masks_and_composite_actions_are_recorded_and_cloned() {
    for (action, has_masks) in [(mixed_actions(), false), (Space::discrete(3), true)] {
        let mut walk = Simulated(Walk { action, has_image: true, has_masks });
        let mut teacher = trained_on(
            &mut walk,
            "env.id=walk; steps=1; algo={n_steps=8, n_epochs=1}; network.output.gain=1",
        );
        // The pictures are chaotic, so a few hundred of them would only be learned by heart.
        let data = Dataset::recorded(&mut teacher, &mut walk, 1_000);
        let mut loss = |steps| {
            metric(
                &trained_on(&mut walk, &format!("env.id=walk; steps={steps}; {}", data.1)),
                "validation/loss",
            )
        };
        let (before, after) = (loss(1), loss(40_000));
        assert!(after < 0.7 * before, "{before} {after}");
    }
}

#[test]
fn cloning_resumes_to_the_same_files_and_threads_change_no_bit() {
    let data = Dataset::recorded(
        &mut trained("env.id=Pendulum-v1; steps=1; algo.n_steps=8"),
        &mut NativeEnvironments,
        3,
    );
    let settings = format!(
        "env={{id='Pendulum-v1', normalize_obs=true, frame_stack=2}}; steps=2500; network={{memory.size=4, hidden=[128, 128]}};
        {}; algo={{validation=0.4, batch_size=256, learning_rate={{linear=[1e-3, 0]}}}}; eval={{every_steps=1000, episodes=1}}",
        data.1
    );
    let alone = bits(&mut assert_resumes_exactly(&settings, 400));
    assert!(bits(&mut trained(&format!("{settings}; threads=3"))) == alone);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let data = Dataset::of_text("obs_0,obs_1,obs_2,obs_3,action\n0,0,0,0,1");
    let changes = [
        "algo.dataset=''",
        "algo.class_weights=[1]",
        "algo.validation=1",
        "algo.logit_penalty=1; env.id=Pendulum-v1",
        "env.n_envs=2",
        "env.normalize_reward=true",
        "network.critic=linear",
        "bonus={rnd={}}",
        "stop.episodes=5",
    ];
    let refused = |change: &str| {
        refusal(&mut NativeEnvironments, &format!("env.id=CartPole-v1; {}; {change}", data.1))
    };
    changes.iter().for_each(|change| {
        assert!(
            refused(change).starts_with(change.split('=').next().unwrap()),
            "{}",
            refused(change)
        )
    });
    assert!(refused("network.memory={}").contains("where episodes begin"));
}
