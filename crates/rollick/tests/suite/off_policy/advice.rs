//! A DQN student and its teacher.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rollick::env::View;
use rollick::{Agent, NativeEnvironments, Saved};
use rollick_env::games::Rooms;
use tempfile::NamedTempFile;

use crate::resuming::assert_resumes_exactly;
use crate::{bits, config, metric, refusal, trained};

const STUDENT: &str =
    "env.id=Rooms-v0; steps=1200; env.n_envs=3; network.hidden=[16]; algo.name=dqn;
    algo.noisy=true; advice.teacher=function";
const RULES: [&str; 5] = ["early", "random", "uncertainty", "state_novelty", "advice_novelty"];

fn best_move(observation: View<'_>) -> f32 {
    let place = |half: &[f32]| half.iter().position(|&lit| lit == 1.0).unwrap();
    let (row, column) = observation.floats(0).split_at(15);
    Rooms::best_move([place(row), place(column)]) as f32
}

/// A trained student, and how often its teacher was asked.
fn taught(settings: &str) -> (Agent, f64) {
    let mut agent =
        Agent::new(config(&format!("{STUDENT}; {settings}")), &mut NativeEnvironments).unwrap();
    let questions = Arc::new(AtomicU64::new(0));
    let counter = questions.clone();
    let teacher = move |observation: View<'_>| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(best_move(observation))
    };
    agent.supply_teacher(teacher).and_then(|()| agent.train()).unwrap();
    (agent, questions.load(Ordering::Relaxed) as f64)
}

fn saved_teacher(settings: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    trained(&format!("steps=1; algo.n_steps=8; {settings}")).policy().save(&file).unwrap();
    file
}

#[test]
fn the_advised_action_is_taken_once_frames_are_unstacked() {
    let (agent, _) = taught("env.frame_stack=3");
    assert_eq!(metric(&agent, "rollout/ep_len_mean"), 38.0);
    assert_eq!(metric(&agent, "rollout/success_rate"), 1.0);
}

#[test]
fn the_student_learns_the_advised_way_from_replay() {
    let settings = "steps=12k; advice.budget=12k; algo={noisy=false, n_steps=5, learning_rate=3e-3,
        train_freq=1, target_update_interval=100}";
    let mut start =
        rollick::env::Batch::zeros(&rollick::env::Space::floats(&[0.0; 30], &[1.0; 30]), 1);
    [0, 15].into_iter().for_each(|lit| start.observation(0).floats(0)[lit] = 1.0);
    let value = taught(settings).0.policy().value(&start, &Default::default()).unwrap()[0];
    assert!(value > 0.5, "{value}");
}

#[test]
fn no_rule_exceeds_the_budget_and_evaluation_spends_none() {
    for rule in RULES {
        let eager = if RULES[2..].contains(&rule) { "advice.threshold=1e-4" } else { "" };
        let (agent, questions) =
            taught(&format!("advice={{rule='{rule}', budget=100}}; eval.every_steps=300; {eager}"));
        assert_eq!((questions, metric(&agent, "advice/count")), (100.0, 100.0), "{rule}");
        assert_eq!(metric(&agent, "eval/mean_reward"), 0.0, "{rule}");
    }
}

#[test]
fn a_late_teacher_is_asked_from_its_arrival_at_the_rules_rate() {
    assert_eq!(taught("advice.start=900").1, 300.0);
    // Four deviations of 1,200 draws at 0.25 are 60.
    assert!((taught("advice={rule='random', probability=0.25}").1 - 300.0).abs() < 60.0);
}

#[test]
fn each_novelty_rule_trains_its_predictor_when_it_should() {
    let (agent, questions) = taught("advice={rule='advice_novelty', start=300}");
    assert!((1.0..900.0).contains(&questions), "{questions}");
    assert_eq!(metric(&agent, "advice/predictor_updates"), questions);

    let (agent, _) = taught("advice={rule='state_novelty', start=300}");
    assert_eq!(metric(&agent, "advice/predictor_updates"), metric(&agent, "train/n_updates"));
}

#[test]
fn uncertainty_is_the_variance_of_the_greedy_actions_last_noisy_layer() {
    // Without hidden layers h is two ones, and each σ is 0.5/√30. Dueling adds the value's own.
    for (dueling, streams) in [(false, 1.0), (true, 2.0)] {
        let settings =
            format!("steps=30; network.hidden=[]; algo.dueling={dueling}; advice.rule=uncertainty");
        let score = metric(&taught(&settings).0, "advice/score");
        assert!((score - streams * 3.0 * 0.25 / 30.0).abs() < 1e-6, "{score}");
    }
}

#[test]
fn each_setting_changes_the_student() {
    let weights =
        |change: &str| bits(&mut taught(&format!("advice.rule=advice_novelty; {change}")).0);
    let changes = [
        "budget=5",
        "start=500",
        "rule=state_novelty",
        "threshold=1",
        "encoder=[{linear=5}]",
        "features=2",
        "learning_rate=0.03",
    ];
    let unchanged = weights("");
    changes
        .iter()
        .for_each(|change| assert!(weights(&format!("advice.{change}")) != unchanged, "{change}"));
}

#[test]
fn a_run_with_a_saved_recurrent_teacher_resumes_to_the_same_files() {
    let teacher = saved_teacher("env.id=Rooms-v0; env.frame_stack=2; network.memory.size=4");
    for rule in RULES {
        let settings = format!(
            "{STUDENT}; env.max_episode_steps=37; log.episodes=true; eval={{every_steps=600, episodes=1}};
            advice={{teacher={:?}, rule='{rule}', start=150, budget=700}}",
            teacher.path()
        );
        assert!(metric(&assert_resumes_exactly(&settings, 100), "advice/count") > 10.0, "{rule}");
    }
}

#[test]
fn a_saved_student_opens_without_its_teacher() {
    let (teacher, file) = (saved_teacher("env.id=Rooms-v0"), NamedTempFile::new().unwrap());
    let settings =
        format!("{STUDENT}; steps=200; advice={{teacher={:?}, budget=50}}", teacher.path());
    trained(&settings).save(&file).unwrap();
    drop(teacher);

    let saved = Saved::checkpoint_at(file.path()).unwrap();
    let restore = |change| {
        Agent::restore(&saved, config(&format!("{settings}; {change}")), &mut NativeEnvironments)
    };
    restore("").unwrap().update().unwrap();
    let error = restore("advice.budget=60").unwrap().update().unwrap_err().to_string();
    assert!(error.starts_with("advice.teacher is unusable"), "{error}");
}

#[test]
fn what_cannot_work_is_refused_before_the_first_step() {
    let refused = |change: &str| refusal(&mut NativeEnvironments, &format!("{STUDENT}; {change}"));
    let stranger = saved_teacher("env.id=RoomsTV-v0");
    let error = refused(&format!("advice.teacher={:?}", stranger.path()));
    assert!(
        error.starts_with("advice.teacher is for") && error.contains("the student has"),
        "{error}"
    );

    let changes = [
        "advice.teacher=missing.safetensors",
        "advice.teacher=''",
        "advice.rule=uncertainty; algo.noisy=false",
        "advice.probability=0.1",
        "advice.threshold=1",
        "advice.features=3; advice.rule=uncertainty",
        "advice.encoder=small_cnn; advice.rule=state_novelty",
    ];
    for change in changes {
        assert!(
            refused(change).starts_with(change.split('=').next().unwrap()),
            "{}",
            refused(change)
        );
    }
    let error = refusal(&mut NativeEnvironments, "env.id=Rooms-v0; advice.teacher=function");
    assert_eq!(error, "advice is for dqn, not for ppo");
}
