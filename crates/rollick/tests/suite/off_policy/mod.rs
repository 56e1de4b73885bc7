//! The algorithms that learn from replay.

mod advice;
mod exploration;
mod intervals;
mod reference_update;
mod repeating;
pub mod settings;
mod spaces;
mod values;

use rollick::Agent;
use rollick::env::Space;

use crate::metric;
use crate::probe::Probe;

pub const ALGORITHMS: [&str; 9] =
    ["dqn", "ddpg", "td3", "sac", "tqc", "crossq", "td7", "naf", "rdpg"];

fn continuous() -> impl Iterator<Item = &'static str> {
    ALGORITHMS.into_iter().filter(|&algo| algo != "dqn")
}

/// Those that find the best action of a bandit. Its one observation leaves CrossQ's actor nothing
/// to normalise by, and that actor overshoots, as sb3-contrib's does.
fn bandit_solvers() -> impl Iterator<Item = &'static str> {
    continuous().filter(|&algo| algo != "crossq")
}

/// Settings under which an algorithm solves a probe in little time.
pub fn brisk(algo: &str) -> String {
    let own = match algo {
        "dqn" => "algo.target_update_interval=1",
        "sac" => "algo.ent_coef=0.001",
        "tqc" => "algo.ent_coef=0.001; algo.n_quantiles=5; algo.top_quantiles_to_drop_per_net=0",
        "crossq" => {
            "algo.ent_coef=0.001; algo.tau=0.005; algo.policy_delay=1; algo.batch_size=128; algo.batch_norm_momentum=0.1"
        }
        "td7" => "algo.embedding_size=8; algo.target_update_interval=5; algo.tau=1",
        "rdpg" => "network.memory={size=4, sequence_length=8}; algo.batch_size=16",
        _ => "",
    };
    format!(
        "env.id=probe; steps=2000; network.hidden=[16]; network.activation=tanh; algo.name={algo};
        algo.learning_rate={{linear=[1e-2, 0]}}; algo.gamma=0.9; algo.tau=0.2; algo.batch_size=32;
        algo.learning_starts=100; algo.train_freq=1; algo.gradient_steps=1; {own}"
    )
}

/// The same with a long warm-up and a slow actor, so that the critic knows all actions first.
fn thorough(algo: &str) -> String {
    let actor = match algo {
        "naf" | "tqc" => "",
        "td7" => "steps=8000; algo.policy_delay=4; algo.learning_rate={linear=[2e-3, 0]}",
        _ => "algo.actor_learning_rate=2e-4",
    };
    format!(
        "{}; steps=4000; algo.learning_starts=2000; network.hidden=[48, 48]; network.activation=relu; noise={{kind='gaussian', sigma=0.3}};
 {actor}",
        brisk(algo)
    )
}

/// The plain probe, with actions that an algorithm can take.
fn probe_for(algo: &str) -> Probe {
    let action = if algo == "dqn" { Space::discrete(2) } else { Space::floats(&[-1.0], &[1.0]) };
    Probe { action, ..Probe::default() }
}

/// A native environment whose actions an algorithm can take.
pub fn task_for(algo: &str) -> &'static str {
    if algo == "dqn" { "env.id=CartPole-v1" } else { "env.id=Pendulum-v1" }
}

/// The greedy action at the start of an episode.
fn action(agent: &mut Agent, observation: f32) -> Vec<f32> {
    agent.policy().act(&Probe::observation(observation), &mut Default::default()).unwrap().to_vec()
}
