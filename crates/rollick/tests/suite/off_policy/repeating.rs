//! Threads and interruptions change no byte.

use rollick::{Agent, NativeEnvironments, Saved};

use super::{ALGORITHMS, brisk, metric, task_for};
use crate::resuming::{assert_resumes_exactly, update_until};
use crate::{bits, config, trained};

/// Replay wraps around, and every stop falls inside episodes and between turns to learn.
const BUSY: &str = "steps=900; env.n_envs=3; env.frame_stack=2; env.max_episode_steps=23; env.normalize_obs=true;
    env.normalize_reward=true; algo.buffer_size=400; algo.learning_starts=250; algo.train_freq=5; algo.gradient_steps=3;
    algo.learning_rate={linear=[1e-3, 0]}; algo.n_steps=2; eval={every_steps=400, episodes=2, deterministic=false};
    log.episodes=true";
const MEMORY: &str = "network.memory={size=4, sequence_length=6}";

fn busy(algo: &str, more: &str) -> String {
    format!("{}; {}; {BUSY}; {more}", brisk(algo), task_for(algo))
}

/// Between them, these use every piece of state.
fn cases() -> Vec<String> {
    let waiting_episodes = "algo.policy=gaussian; algo.actor_critic=true; algo.actor_critic_episodes=4; algo.buffer_size=20k";
    vec![
        busy(
            "dqn",
            "algo.target_update_interval=70; algo.prioritized=true; algo.exploration_fraction=0.8",
        ),
        busy("dqn", &format!("algo.noisy=true; algo.dueling=true; {MEMORY}")),
        busy("ddpg", "noise={kind='ou_weights', decay=0.9}"),
        busy("ddpg", "noise={kind='adaptive', decay=0.9}; algo.learning_starts=[10, 'episode']"),
        busy("td3", "noise=ou; algo.prioritized=true; algo.gradient_steps=-1"),
        busy("sac", "algo.ent_coef=auto; algo.use_sde=true; algo.target_update_interval=4"),
        busy("sac", &format!("algo.ent_coef=auto; algo.prioritized=true; {MEMORY}")),
        busy("naf", ""),
        busy("naf", waiting_episodes),
        busy("rdpg", "algo.train_freq=[2, 'episode']"),
    ]
}

#[test]
fn a_run_that_is_stopped_and_lost_at_every_update_ends_with_the_same_files() {
    for settings in cases() {
        let agent = assert_resumes_exactly(&settings, 100);
        assert!(metric(&agent, "train/n_updates") > 20.0, "{settings}");
    }
}

#[test]
fn where_an_update_ends_has_no_effect() {
    for algo in ALGORITHMS {
        let steady = "algo.learning_rate=1e-3; eval=none";
        let fixed_epsilon = if algo == "dqn" { "algo.exploration_fraction=0" } else { "" };
        let settings = busy(algo, &format!("{steady}; {fixed_epsilon}"));

        let mut agent = trained(&format!("{settings}; steps=1"));
        for total in [7, 249, 253, 571, 900] {
            agent.set_total_steps(total).unwrap();
            agent.train().unwrap();
        }
        assert!(bits(&mut agent) == bits(&mut trained(&settings)), "{algo}");
    }
}

#[test]
fn threads_change_no_bit() {
    for settings in cases() {
        let shared = "steps=400; algo.batch_size=300; network.hidden=[96, 96]; eval=none";
        let weights =
            |threads| bits(&mut trained(&format!("{settings}; {shared}; threads={threads}")));
        assert!(weights(1) == weights(3), "{settings}");
    }
}

#[test]
fn evaluating_leaves_the_weights_alone() {
    for settings in cases() {
        let weights = |more| bits(&mut trained(&format!("{settings}; {more}")));
        assert!(weights("eval.every_steps=100") == weights("eval=none"), "{settings}");
    }
}

#[test]
fn a_run_saved_without_replay_refills_it_before_learning_again() {
    for algo in ALGORITHMS {
        let (file, settings) = (tempfile::NamedTempFile::new().unwrap(), busy(algo, "eval=none"));
        let first = trained(&settings);
        first.save_without_replay(&file).unwrap();

        let saved = Saved::checkpoint_at(file.path()).unwrap();
        let longer = config(&format!("{settings}; steps=1500"));
        let mut agent = Agent::restore(&saved, longer, &mut NativeEnvironments).unwrap();
        update_until(&mut agent, 1_100);
        assert_eq!(metric(&agent, "rollout/replay_size"), (agent.steps() - 900) as f64);
        assert_eq!(metric(&agent, "train/n_updates"), metric(&first, "train/n_updates"));

        agent.train().unwrap();
        assert!(metric(&agent, "train/n_updates") > metric(&first, "train/n_updates"), "{algo}");
    }
}
