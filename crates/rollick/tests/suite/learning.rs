//! Short learning experiments, each on seeds 0 to 4 and against a control.

use rollick::{Agent, Finish, Simulated};

use crate::spaces::Regrouped;
use crate::{trained, trained_on};

const CART_POLE: &str = "env.id=CartPole-v1; env.max_episode_steps=500; env.n_envs=8; algo.n_steps=128;
    algo.batch_size=256; algo.n_epochs=4; algo.learning_rate=1e-3; steps=100k; eval={every_steps=1e6}";

/// With these, nine seeds in ten solve CartPole, so the median does not hang on how a processor rounds.
const STEADY: &str = "algo.gamma=0.98; algo.gae_lambda=0.8; algo.learning_rate={linear=[2e-3, 0]}";

fn median(mut measure: impl FnMut(String) -> f64) -> f64 {
    let mut values = [0, 1, 2, 3, 4].map(|seed| measure(format!("{CART_POLE}; seed={seed}")));
    values.sort_by(f64::total_cmp);
    values[2]
}

fn score(agent: Agent) -> f64 {
    agent.eval_return().unwrap()
}

#[test]
fn ppo_solves_cart_pole_where_a_frozen_policy_stays_random() {
    assert!(median(|settings| score(trained(&format!("{settings}; {STEADY}")))) >= 475.0);

    let frozen = median(|settings| {
        trained(&format!("{settings}; steps=5k; algo.learning_rate=0")).mean_return().unwrap()
    });
    assert!((18.0..27.0).contains(&frozen), "{frozen}");
}

#[test]
fn clipping_and_target_kl_each_keep_a_long_update_close() {
    let kl = |extra: &str| {
        median(|settings| {
            let agent = trained(&format!(
                "{settings}; steps=1; algo.n_epochs=30; algo.log_kl=true; {extra}"
            ));
            agent.metrics().get("train/kl").unwrap()
        })
    };
    let unclipped = kl("algo.objective=surrogate");
    assert!(unclipped > 3.0 * kl(""));
    assert!(unclipped > 3.0 * kl("algo.objective=surrogate; algo.target_kl=0.01"));
}

#[test]
fn normalisation_restores_learning_on_badly_scaled_inputs() {
    let scored = |extra: &str| {
        let scaled = Regrouped { as_dict: false, scales: [1000.0, 0.001] };
        median(|settings| {
            score(trained_on(&mut Simulated(scaled.clone()), &format!("{settings}; {extra}")))
        })
    };
    assert!(scored("env.normalize_obs=true") >= 475.0);
    assert!(scored("") < 100.0);
}

#[test]
fn memory_solves_cue_where_a_policy_without_it_guesses() {
    let scored = |memory: &str| {
        let task = "env.id=Cue-v0; steps=30k; algo.learning_rate=3e-3; network.hidden=[]; eval.episodes=400";
        median(|settings| score(trained(&format!("{settings}; {task}; {memory}"))))
    };
    assert!(scored("network.memory={kind='lstm', size=16}") >= 0.9);
    assert!(scored("network.memory={kind='gru', size=16}") >= 0.9);
    assert!(scored("").abs() < 0.15);
}

#[test]
fn a_run_finishes_early_at_a_target_or_a_number_of_episodes() {
    let agent = trained(&format!("{CART_POLE}; eval.every_steps=2048; stop.eval_return=200"));
    assert_eq!(agent.finished(), Some(Finish::EvalReturn));
    assert!(agent.steps() < 100_000 && agent.eval_return() >= Some(200.0));

    let agent = trained(&format!("{CART_POLE}; stop.train_return=50"));
    assert_eq!(agent.finished(), Some(Finish::TrainReturn));
    assert!((50.0..70.0).contains(&agent.mean_return().unwrap()));

    let agent = trained(&format!("{CART_POLE}; stop.episodes=100"));
    assert_eq!(agent.finished(), Some(Finish::Episodes));
    assert!((100..150).contains(&agent.episodes()));
}
