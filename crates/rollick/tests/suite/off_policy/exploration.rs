//! The noise that reaches the environment.

use std::sync::{Arc, Mutex};

use rollick::env::{Observation, Simulation, Spaces, Transition};
use rollick::{Agent, Random, Simulated};

use super::{action, brisk, continuous, metric, probe_for};
use crate::probe::Probe;
use crate::{bits, trained_on};

/// A probe that keeps every action.
#[derive(Clone)]
struct Listener(Probe, Arc<Mutex<Vec<f32>>>);

impl Simulation for Listener {
    type State = f32;

    fn spaces(&self) -> Spaces {
        self.0.spaces()
    }

    fn start(&self, random: &mut Random) -> f32 {
        self.0.start(random)
    }

    fn step(&self, age: &mut f32, action: &[f32], random: &mut Random) -> Transition {
        self.1.lock().unwrap().extend(action);
        self.0.step(age, action, random)
    }

    fn observe(&self, age: &f32, observation: Observation<'_>) {
        self.0.observe(age, observation);
    }
}

/// A policy that never learns, and the actions that it explored with.
fn explored(algo: &str, more: &str) -> (Agent, Vec<f32>) {
    let frozen = "steps=20k; algo.learning_starts=0; algo.learning_rate=0; algo.train_freq=1000";
    let listener = Listener(probe_for(algo), Arc::default());
    let settings = format!("{}; {frozen}; {more}", brisk(algo));
    let agent = trained_on(&mut Simulated(listener.clone()), &settings);
    (agent, listener.1.lock().unwrap().clone())
}

/// How far each of DDPG's actions lay from the clean one.
fn noise(more: &str) -> Vec<f32> {
    let (mut agent, actions) = explored("ddpg", more);
    let clean = action(&mut agent, 1.0)[0];
    actions.into_iter().map(|action| action - clean).collect()
}

fn mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    (values.len() as f32).recip() * values.sum::<f32>()
}

fn rms(values: &[f32]) -> f32 {
    mean(values.iter().map(|x| x * x)).sqrt()
}

fn correlation(values: &[f32], lag: usize) -> f32 {
    mean(values.iter().zip(&values[lag..]).map(|(a, b)| a * b)) / rms(values).powi(2)
}

#[test]
fn action_noise_has_its_deviation_and_correlation_in_each_copy() {
    let gaussian = noise("noise={kind='gaussian', sigma=0.1}");
    assert!((rms(&gaussian) - 0.1).abs() < 0.003 && correlation(&gaussian, 1).abs() < 0.03);

    // Training passes between the steps do not move the process on.
    let ou = noise("noise={kind='ou', sigma=0.1}; env.n_envs=2; algo.train_freq=5");
    assert!((rms(&ou) - 0.5 * 0.144_144f32.sqrt()).abs() < 0.01);
    assert!((correlation(&ou, 2) - 0.85).abs() < 0.02 && correlation(&ou, 1).abs() < 0.08);
}

#[test]
fn an_ou_process_starts_each_episode_from_zero() {
    let ou = noise("noise={kind='ou', sigma=0.1}; env.max_episode_steps=5");
    let first: Vec<_> = ou.into_iter().step_by(5).collect();
    assert!((rms(&first) - 0.1).abs() < 0.005);
}

#[test]
fn ou_on_the_weights_drifts_and_adaptive_noise_lasts_an_episode() {
    // With one weight and an input of 1, a small action is that weight.
    let drifting = noise("noise=ou_weights; network.hidden=[]; network.activation=relu");
    assert!((rms(&drifting) - 0.1 * 0.144_144f32.sqrt()).abs() < 0.002);
    assert!((correlation(&drifting, 1) - 0.85).abs() < 0.02);

    let held = noise("noise=adaptive; steps=500; env.max_episode_steps=10");
    assert!(held.chunks(10).all(|episode| episode.iter().all(|&x| x == episode[0])));
    assert!(held.chunks(20).all(|pair| pair[0] != pair[10]));
}

#[test]
fn adaptive_noise_settles_where_half_the_episodes_are_at_its_distance() {
    for sigma in [0.03, 0.3] {
        let learning = "env.max_episode_steps=10; algo.train_freq=1; algo.batch_size=1";
        let noise =
            noise(&format!("noise={{kind='adaptive', sigma={sigma}, distance=0.1}}; {learning}"));
        let beyond = mean(noise[10_000..].iter().map(|x| f32::from(x.abs() > 0.1)));
        assert!((beyond - 0.5).abs() < 0.05, "{beyond}");
    }
}

#[test]
fn noise_of_no_size_leaves_the_clean_action_and_any_size_stays_in_bounds() {
    for kind in ["gaussian", "ou", "ou_weights", "adaptive"] {
        let sized = |sigma| format!("steps=200; noise={{kind='{kind}', sigma={sigma}}}");
        assert_eq!(rms(&noise(&sized(0))), 0.0, "{kind}");

        for algo in continuous() {
            let (_, actions) = explored(algo, &format!("{}; env.max_episode_steps=2", sized(5)));
            assert!(
                actions.iter().all(|action| action.abs() <= 1.0) && rms(&actions) > 0.7,
                "{algo}"
            );
        }
    }
}

#[test]
fn noise_on_the_weights_leaves_the_weights_alone() {
    let weights = |more| bits(&mut explored("ddpg", more).0);
    assert_eq!(weights("steps=200; noise=ou_weights"), weights("steps=200; noise=ou"));
}

#[test]
fn noise_decays_after_the_warm_up_down_to_its_floor() {
    let decaying =
        "noise={kind='gaussian', sigma=0.2, decay=0.5, floor=0.1}; env.max_episode_steps=1000;
        algo.learning_starts=2000; steps=8000";
    // The warm-up is uniform between −1 and 1.
    let expected = [0.577, 0.577, 0.2, 0.1, 0.05, 0.025, 0.02, 0.02];
    for (episode, expected) in noise(decaying).chunks(1_000).zip(expected) {
        assert!((rms(episode) / expected - 1.0).abs() < 0.08, "{} for {expected}", rms(episode));
    }
}

#[test]
fn state_dependent_noise_lasts_for_its_period() {
    let (_, actions) = explored("sac", "steps=80; algo.use_sde=true; algo.sde_sample_freq=4");
    assert!(actions.chunks(4).all(|period| period.iter().all(|&action| action == period[0])));
    assert!(actions.chunks(8).all(|pair| pair[0] != pair[4]));
}

#[test]
fn epsilon_falls_in_a_line_and_then_stays() {
    let (mut agent, actions) =
        explored("dqn", "algo.exploration_fraction=0.5; algo.exploration_final_eps=0.2");
    let greedy = action(&mut agent, 1.0)[0];

    // A random action is the greedy one half the time.
    for (quarter, epsilon) in actions.chunks(5_000).zip([0.8, 0.4, 0.2, 0.2]) {
        let share = mean(quarter.iter().map(|&action| f32::from(action != greedy)));
        assert!((share - epsilon / 2.0).abs() < 0.02, "{share} for {epsilon}");
    }
}

#[test]
fn noisy_layers_explore_in_place_of_epsilon_and_are_quiet_in_evaluation() {
    let (mut agent, actions) =
        explored("dqn", "steps=500; algo.noisy=true; network.hidden=[]; network.activation=relu");
    assert_eq!(metric(&agent, "rollout/exploration_rate"), 0.0);
    assert!(actions.contains(&0.0) && actions.contains(&1.0));

    let weight =
        |name: &str| agent.policy().parameters().find(|(own, ..)| own.ends_with(name)).unwrap().2;
    let [weights, biases, deviations] =
        ["head.weight", "head.bias", "head.weight_sigma"].map(weight);
    let best = f32::max(2.0 * weights[0] + biases[0], 2.0 * weights[1] + biases[1]);
    assert!((crate::values::value(&mut agent, 2.0) - best).abs() < 1e-6);
    assert_eq!(deviations, [0.5; 2]);
}

#[test]
fn a_sampled_action_has_the_noise_and_a_greedy_one_has_none() {
    for kind in ["gaussian", "ou", "ou_weights", "adaptive"] {
        let (mut agent, _) = explored("td3", &format!("steps=1; noise={kind}"));
        let (clean, mut random) = (action(&mut agent, 1.0), rollick::stream(0, "test"));
        let seen = Probe::observation(1.0);
        assert_ne!(
            agent.policy().sample(&seen, &mut Default::default(), &mut random).unwrap(),
            clean
        );
        assert_eq!(action(&mut agent, 1.0), clean);
    }
}
