//! Tasks, heads and task embeddings.

use std::collections::BTreeSet;

use rollick::env::{Batch, Space};
use rollick::{Agent, Choice, NativeEnvironments, Policy, Settings};

use crate::resuming::assert_resumes_exactly;
use crate::{bits, metric, refusal, trained};

const GOALS: &str = "env.id=Goals-v0; steps=800; env.n_envs=8; env.max_episode_steps=13; algo.n_steps=25; network.hidden=[8]";
const EMBEDDING: &[&str] = &[
    "size=3",
    "hidden=[5]",
    "deviation=0.15",
    "max_deviation=0.1",
    "encoder_entropy_weight=1",
    "policy_entropy_weight=1",
    "inference_weight=0",
    "clip_inference=true",
    "softplus=true",
    "window=2",
    "window_has_actions=true",
    "inference_hidden=[5]",
    "inference_learning_rate=0.01",
    "inference_epochs=1",
    "inference_batch_size=7",
];

fn first_action(policy: &Policy, choice: Choice<'_>) -> Vec<f32> {
    let origin = Batch::zeros(&Space::floats(&[0.0; 2], &[0.0; 2]), 1);
    policy.choose(choice).unwrap().act(&origin, &mut Default::default()).unwrap().to_vec()
}

/// The names of the weights that training has changed.
fn moved(settings: &str) -> Vec<String> {
    let mut start = Agent::new(crate::config(settings), &mut NativeEnvironments).unwrap();
    let pairs: Vec<_> =
        start.policy().parameters().zip(trained(settings).policy().parameters()).collect();
    pairs
        .into_iter()
        .filter(|(before, after)| before != after)
        .map(|((name, ..), _)| name)
        .collect()
}

#[test]
fn each_head_and_each_latent_sets_out_for_its_own_goal() {
    let ways = ["network.heads=4", "task_embedding={}", "task_embedding={}; algo.name=trpo"];
    for way in ways {
        let mut agent = trained(&format!(
            "{GOALS}; steps=40k; algo={{n_steps=64, gamma=0.8, learning_rate=3e-3}}; {way}"
        ));
        for (task, goal) in
            [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]].into_iter().enumerate()
        {
            let step = first_action(agent.policy(), Choice::Task(task));
            assert!(step[0] * goal[0] + step[1] * goal[1] > 0.05, "{way}, task {task}: {step:?}");
        }
    }
}

#[test]
fn a_head_that_never_acts_gets_no_gradient() {
    // The run is part of one episode.
    let settings = "env.id=Pendulum-v1; steps=64; algo.n_steps=64; network={heads=3, encoder=[{linear=4}], memory.size=4}";
    let moved = moved(settings);
    let roles: BTreeSet<_> = moved
        .iter()
        .filter(|name| name.ends_with("head.bias"))
        .map(|name| name.split('.').nth(1).unwrap())
        .collect();
    let [actor, critic] = Vec::from_iter(roles)[..] else { panic!("{moved:?}") };
    assert_eq!(actor.replace("actor", "critic"), critic);
    assert!(moved.contains(&"policy.actor.encoder.0.weight".to_owned()));
    assert!(
        moved
            .iter()
            .filter(|name| name.contains("memory"))
            .all(|name| [actor, critic].contains(&name.split('.').nth(1).unwrap()))
    );
}

#[test]
fn the_policy_gradient_alone_reaches_the_task_encoder() {
    for algo in ["ppo", "trpo"] {
        let moved =
            moved(&format!("{GOALS}; algo.name={algo}; task_embedding.encoder_entropy_weight=0"));
        assert!(moved.contains(&"policy.actor.embedding.0.weight".to_owned()), "{algo}");
    }
}

#[test]
fn the_ratio_starts_at_one_across_episodes_and_memories() {
    for way in ["network.heads=4", "task_embedding={}"] {
        let agent = trained(&format!(
            "{GOALS}; algo.learning_rate=0; network={{memory.size=4, output.gain=1}}; {way}"
        ));
        assert_eq!(metric(&agent, "train/half_squared_log_ratio"), 0.0, "{way}");
    }
}

#[test]
fn each_kl_is_zero_only_while_its_network_stands_still() {
    let kls = |more: &str| {
        let agent = trained(&format!("{GOALS}; task_embedding={{}}; {more}"));
        ["train/kl", "task_embedding/encoder_kl", "task_embedding/inference_kl"]
            .map(|key| metric(&agent, key) > 0.0)
    };
    assert_eq!(kls("algo.learning_rate=0"), [false, false, true]);
    assert_eq!(kls("task_embedding.inference_learning_rate=0"), [true, true, false]);
}

#[test]
fn runs_on_tasks_resume_to_the_same_files() {
    let ways = [
        "network.heads=4; network.memory.size=4",
        "task_embedding={}; network.memory.size=4; env.frame_stack=2",
        "task_embedding={}; algo.name=trpo; bonus.icm.every_steps=50; regularizer.bottleneck.size=4",
        "env.id=CartPole-v1; network.heads=3; regularizer.mirror={}",
    ];
    for way in ways {
        let settings = format!("{GOALS}; eval.every_steps=300; env.normalize_obs=true; {way}");
        let alone = bits(&mut assert_resumes_exactly(&settings, 200));
        assert!(bits(&mut trained(&format!("{settings}; threads=3"))) == alone, "{way}");
    }
}

#[test]
fn each_setting_of_an_embedding_changes_the_policy() {
    let schema = rollick::config::schema();
    let keys = schema["definitions"]["TaskEmbedding"]["properties"].as_object().unwrap().keys();
    assert!(EMBEDDING.iter().map(|change| change.split('=').next().unwrap()).eq(keys));

    // A wide start makes −log q large enough to be clipped.
    let base = format!("{GOALS}; task_embedding={{size=4}}");
    let weights =
        |change: &str| bits(&mut trained(&format!("{base}; task_embedding={{{change}}}")));
    let unchanged = weights("");
    EMBEDDING.iter().for_each(|change| assert!(weights(change) != unchanged, "{change}"));
}

#[test]
fn a_policy_acts_for_a_task_or_a_latent_and_never_guesses() {
    let mut agent = trained(&format!("{GOALS}; task_embedding={{}}"));
    let (policy, file) = (agent.policy(), tempfile::NamedTempFile::new().unwrap());
    let latents = policy.task_latents().unwrap();
    assert_eq!(
        first_action(policy, Choice::Latent(&latents[4..6])),
        first_action(policy, Choice::Task(2))
    );
    assert_ne!(first_action(policy, Choice::Task(1)), first_action(policy, Choice::Task(2)));

    assert!(policy.export_onnx(&file).unwrap_err().to_string().contains("choose one"));
    assert!(
        [Choice::Task(4), Choice::Latent(&[0.0]), Choice::Latent(&[0.0, f32::NAN])]
            .iter()
            .all(|&bad| policy.choose(bad).is_err())
    );
    policy.choose(Choice::Task(2)).unwrap().save(&file).unwrap();
    Policy::load(&file).unwrap().export_onnx(tempfile::NamedTempFile::new().unwrap()).unwrap();
}

#[test]
fn in_an_evaluation_the_tasks_take_turns_unless_one_is_named() {
    let mut agent = trained(&format!("{GOALS}; network.heads=4"));
    let mut returns = |assignment: &str| {
        let mut changes = Settings::default();
        changes.assign(assignment).unwrap();
        agent.policy().evaluate(changes, &mut NativeEnvironments).unwrap().returns
    };
    let each = [0, 1, 2, 3].map(|task| returns(&format!("eval.task={task}"))[0]);
    assert_eq!(returns("eval.episodes=6"), [&each[..], &each[..2]].concat());
    assert_ne!(each[0], each[1]);
}

#[test]
fn evaluation_takes_an_environment_of_its_own() {
    // A paddle that stays in the middle catches only the balls there.
    let settings = "env={id='Catch-v0', kwargs={first_column=3, last_column=3}}; steps=3k; algo={n_steps=128, learning_rate=1e-2}";
    let score =
        |eval: &str| metric(&trained(&format!("{settings}; eval={{{eval}}}")), "eval/mean_reward");
    assert_eq!(score(""), 1.0);
    assert!(score("episodes=50, env.kwargs={first_column=0, last_column=6}") < 0.5);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let changes = [
        "env.n_envs=6",
        "env.kwargs={task=1}; env.tasks=[{task=0}]",
        "env.kwargs={tusk=1}",
        "env.kwargs.task=4",
        "network.heads=3",
        "network.heads=4; task_embedding={}",
        "network.critic=linear; network.heads=4",
        "task_embedding={}; env.kwargs.task=0",
        "task_embedding={}; algo.name=sac",
        "task_embedding.deviation=1",
        "regularizer.mixreg={}; task_embedding={}",
        "eval.task=4",
    ];
    for change in changes {
        let error = refusal(&mut NativeEnvironments, &format!("env.id=Goals-v0; {change}"));
        assert!(error.starts_with(change.split('=').next().unwrap()), "{change}: {error}");
    }
}
