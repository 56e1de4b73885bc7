//! What the critics learn, on tasks whose values are known.

use rollick::{Agent, Error, Memory, NativeEnvironments};

use super::{ALGORITHMS, action, bandit_solvers, brisk, metric, probe_for, task_for, thorough};
use crate::probe::Probe;
use crate::values::value;
use crate::{config, trained_on};

fn fitted(algo: &str, probe: Probe, more: &str) -> Agent {
    trained_on(&mut probe.environments(), &format!("{}; {more}", brisk(algo)))
}

/// The value of each of an episode's observations, with what came before it remembered.
fn values_along(agent: &mut Agent, observations: &[f32]) -> Vec<f32> {
    let (policy, mut memory) = (agent.policy(), Memory::default());
    let value = |&seen: &f32| {
        let value = policy.value(&Probe::observation(seen), &memory).unwrap()[0];
        policy.act(&Probe::observation(seen), &mut memory).unwrap();
        value
    };
    observations.iter().map(value).collect()
}

#[track_caller]
fn assert_near(ours: &[f32], expected: &[f32], tolerance: f32, case: &str) {
    let is_near = |(ours, expected): (&f32, &f32)| (ours - expected).abs() < tolerance;
    assert!(ours.iter().zip(expected).all(is_near), "{case}: {ours:?}, not {expected:?}");
}

#[test]
fn a_time_limit_is_not_death() {
    let beside_returns = "algo.policy=gaussian; algo.actor_critic=true; algo.baseline=target";
    let cases = ALGORITHMS.into_iter().flat_map(|algo| [(algo, ""), (algo, "algo.n_steps=3")]);
    for (algo, more) in cases.chain([("naf", beside_returns)]) {
        let mut agent = fitted(algo, probe_for(algo), &format!("env.max_episode_steps=5; {more}"));
        assert_near(&[value(&mut agent, 1.0)], &[10.0], 0.2, &format!("{algo} {more}"));
        assert_eq!(agent.mean_return(), Some(5.0));
    }
}

#[test]
fn termination_is_death() {
    for algo in ALGORITHMS {
        let probe = Probe { observe: |age| age, terminates_at: 2.0, ..probe_for(algo) };
        let values = values_along(&mut fitted(algo, probe, ""), &[0.0, 1.0]);
        assert_near(&values, &[1.9, 1.0], 0.03, algo);
    }
}

#[test]
fn an_episode_of_one_step_is_worth_its_scaled_reward() {
    for algo in ALGORITHMS {
        let probe = Probe { reward: |_, _| 700.0, terminates_at: 1.0, ..probe_for(algo) };
        let mut agent = fitted(algo, probe, "steps=1000; algo.reward_scale=1e-3");
        assert_near(&[value(&mut agent, 1.0)], &[0.7], 0.02, algo);
        assert_eq!(agent.mean_return(), Some(700.0));
    }
}

#[test]
fn a_small_buffer_of_stacked_frames_keeps_each_true_last_observation() {
    // The first step pays 0 and the rest pay 1, so the start is worth 9 and every later state 10.
    // Bootstrapping from the next episode's start would give 6.3 there.
    let small =
        "env.max_episode_steps=3; env.n_envs=2; algo.buffer_size=40; algo.n_steps=3; steps=4000";
    for algo in ALGORITHMS {
        let probe = Probe {
            observe: |age| age.min(1.0),
            reward: |age, _| f64::from(age > 1.0),
            ..probe_for(algo)
        };
        // Memory would see the last observation's history nowhere else, and so never learn its value.
        let critic = if algo == "rdpg" { "network.critic={memoryless=true}" } else { "" };
        let mut agent = fitted(algo, probe, &format!("{small}; env.frame_stack=2; {critic}"));
        assert_near(&values_along(&mut agent, &[0.0, 1.0, 1.0]), &[9.0, 10.0, 10.0], 0.3, algo);
    }
}

#[test]
fn the_actor_climbs_to_the_top_of_q() {
    for algo in bandit_solvers() {
        let probe = Probe {
            reward: |_, action| -f64::from(action[0] - 0.3).powi(2),
            terminates_at: 1.0,
            ..probe_for(algo)
        };
        let mut agent = trained_on(&mut probe.environments(), &thorough(algo));
        assert_near(&action(&mut agent, 1.0), &[0.3], 0.03, algo);
    }
}

#[test]
fn sac_values_include_the_entropy_and_its_weight_finds_the_target() {
    // With nothing to prefer, the best policy is uniform, and its entropy is ln 2 at each later step.
    let idle = Probe { reward: |_, _| 0.0, ..probe_for("sac") };
    let mut agent = fitted("sac", idle, "algo.ent_coef=1");
    assert_near(&[value(&mut agent, 1.0)], &[9.0 * 2f32.ln()], 0.2, "sac");

    let peaked = Probe {
        reward: |_, action| -f64::from(action[0]).powi(2),
        terminates_at: 1.0,
        ..probe_for("sac")
    };
    let agent = fitted("sac", peaked, "algo.ent_coef=auto; algo.target_entropy=-0.5");
    assert_near(&[metric(&agent, "train/entropy") as f32], &[-0.5], 0.1, "sac");
}

#[test]
fn sample_weights_undo_the_bias_of_priorities() {
    // One step in ten pays 10, and they all look alike. Drawn by |error| alone, the mean squared
    // error is least where 9 q² = (10 − q)², at 2.5.
    let rare =
        Probe { reward: |age, _| if age % 10.0 == 0.0 { 10.0 } else { 0.0 }, ..probe_for("naf") };
    let settings =
        "algo.gamma=0; algo.prioritized=true; algo.prioritized_alpha=1; algo.batch_size=256;
        algo.buffer_size=501; noise=none";
    for (beta, expected) in [(1, 1.0), (0, 2.5)] {
        let mut agent =
            fitted("naf", rare.clone(), &format!("{settings}; algo.prioritized_beta={beta}"));
        assert_near(&[value(&mut agent, 1.0)], &[expected], 0.15, "naf");
    }
}

#[test]
fn nafs_policy_gradient_alone_finds_the_action_and_fits_its_baseline() {
    let probe = Probe {
        reward: |_, action| 1.0 - f64::from(action[0] - 0.3).powi(2),
        terminates_at: 1.0,
        ..probe_for("naf")
    };
    for policy in ["gaussian", "boltzmann"] {
        let settings = format!(
            "env.id=probe; steps=10k; network.hidden=[]; algo={{name='naf', policy='{policy}', q_learning=false,
            actor_critic=true, actor_critic_episodes=10, learning_rate={{linear=[1e-2, 0]}}}}"
        );
        let mut agent = trained_on(&mut probe.clone().environments(), &settings.replace('\n', " "));
        assert_near(
            &[action(&mut agent, 1.0)[0], value(&mut agent, 1.0)],
            &[0.3, 1.0],
            0.05,
            policy,
        );
        assert_eq!(metric(&agent, "train/n_updates"), 0.0);
    }
}

#[test]
fn an_absurd_learning_rate_is_reported_as_divergence() {
    for algo in ALGORITHMS {
        let config =
            config(&format!("{}; {}; algo.learning_rate=1e6", brisk(algo), task_for(algo)));
        let error = Agent::new(config, &mut NativeEnvironments).unwrap().train().unwrap_err();
        assert!(matches!(&error, Error::Training(text) if text.contains("diverged")), "{error}");
    }
}
