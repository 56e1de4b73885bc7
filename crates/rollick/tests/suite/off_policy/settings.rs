//! No setting is silently ignored: each one, changed alone, changes the weights or is refused.

use rollick::{Agent, NativeEnvironments};

use super::{ALGORITHMS, brisk, continuous, task_for};
use crate::{bits, refusal, trained};

const BASE: &str = "steps=400; env.n_envs=2; env.max_episode_steps=10; env.normalize_obs=true; env.normalize_reward=true;
    algo.learning_rate=3e-3; algo.train_freq=4; algo.batch_size=12; network.hidden=[8]";

/// These are tried with every algorithm.
pub const COMMON: &[&str] = &[
    "steps=500",
    "seed=1",
    "env.n_envs=3",
    "env.max_episode_steps=9",
    "env.frame_stack=2",
    "env.reward_delay=3",
    "env.normalize_obs=false",
    "env.clip_obs=0.5",
    "env.normalize_reward=false",
    "env.clip_reward=0.1",
    "algo.learning_rate={linear=[3e-3, 0]}",
    "algo.max_grad_norm=0.001",
    "algo.buffer_size=100",
    "algo.learning_starts=150",
    "algo.train_freq=3",
    "algo.gradient_steps=2",
    "algo.batch_size=13",
    "algo.tau=0.1",
    "algo.gamma=0.8",
    "algo.n_steps=2",
    "algo.reward_scale=2",
    "algo.prioritized=true",
    "network.encoder=[{linear=5}]",
    "network.memory={kind='gru', size=3}",
    "network.layers=['layer_norm']; network.hidden=none; network.activation=none",
    "network.hidden=[8, 4]",
    "network.activation=relu",
    "network.layer_norm=true",
    "optimizer.kind=adamw",
    "stop.episodes=20",
];

/// Each list is tried with the algorithms and the settings before it.
pub const IN_CONTEXT: &[(&str, &[&str])] = &[
    (
        "dqn ddpg td3 sac naf rdpg: algo.prioritized=true",
        &["algo.prioritized_alpha=1", "algo.prioritized_beta=0.1"],
    ),
    (
        "dqn ddpg td3 sac naf rdpg: network.memory={size=4, sequence_length=6}",
        &["network.memory.sequence_length=4"],
    ),
    (
        "dqn: algo.tau=0.01",
        &[
            "algo.target_update_interval=50",
            "algo.exploration_fraction=0.9",
            "algo.exploration_final_eps=0.5",
            "algo.double=false",
            "algo.dueling=true",
            "algo.noisy=true",
            "algo.n_quantiles=3",
        ],
    ),
    ("tqc:", &["algo.n_quantiles=4", "algo.top_quantiles_to_drop_per_net=1"]),
    ("tqc crossq: algo.ent_coef=auto", &["algo.ent_coef=0.5", "algo.target_entropy=2"]),
    ("crossq:", &["algo.batch_norm_momentum=0.3", "algo.renorm_warmup_steps=5"]),
    ("crossq td7:", &["algo.policy_delay=3"]),
    ("tqc td7:", &["algo.target_update_interval=3"]),
    ("td7:", &["algo.embedding_size=5", "algo.prioritized=false", "algo.prioritized_alpha=1"]),
    ("dqn: algo.exploration_fraction=1", &["algo.exploration_initial_eps=0.2"]),
    (
        "ddpg td3 sac rdpg:",
        &[
            "algo.actor_learning_rate=1e-4",
            "algo.critic_learning_rate=1e-4",
            "network.critic={hidden=[3]}",
        ],
    ),
    (
        "td3 td7:",
        &["algo.policy_delay=3", "algo.target_policy_noise=0.1", "algo.target_noise_clip=0.1"],
    ),
    (
        "sac: algo.ent_coef=auto",
        &[
            "algo.ent_coef=0.5",
            "algo.ent_coef=auto_0.5",
            "algo.target_entropy=2",
            "algo.target_update_interval=2",
            "algo.use_sde=true",
            "network.log_std_init=-1",
        ],
    ),
    ("ddpg td3 sac tqc crossq td7:", &["algo.n_critics=3"]),
    ("td3 sac: network.encoder=[{linear=5}]", &["network.critic={one_encoder=true}"]),
    (
        "sac: algo.use_sde=true",
        &[
            "algo.sde_sample_freq=4",
            "algo.sde_follows_rollouts=true",
            "algo.use_sde_at_warmup=true",
            "network.log_std_init=-1",
        ],
    ),
    ("naf:", &["algo.policy=gaussian", "algo.policy=boltzmann"]),
    ("naf: algo.policy=boltzmann", &["algo.temperature=0.5", "algo.actor_critic=true"]),
    (
        "naf: algo.policy=gaussian; algo.actor_critic=true",
        &[
            "algo.q_learning=false; algo.train_freq=1; algo.gradient_steps=5; algo.batch_size=128; algo.tau=1e-3",
            "algo.actor_critic_episodes=2",
            "algo.actor_critic_steps=2",
            "algo.baseline=target",
            "algo.baseline=zero",
            "network.log_std_init=-2",
        ],
    ),
    (
        "ddpg td3 sac naf rdpg: noise.kind=ou",
        &[
            "noise.kind=off",
            "noise.kind=gaussian",
            "noise.kind=ou_weights",
            "noise.kind=adaptive",
            "noise.sigma=0.5",
            "noise.theta=0.5",
            "noise.decay=0.5",
            "env.sign_rewards=true",
        ],
    ),
    ("ddpg td3 sac naf rdpg: noise={kind='adaptive', distance=2}", &["noise.distance=0"]),
    ("ddpg td3 sac naf rdpg: noise={kind='ou', decay=0.5}", &["noise.floor=0.5"]),
];

pub fn settings(algo: &str, change: &str) -> String {
    format!("{}; {}; {BASE}; {change}", brisk(algo), task_for(algo))
}

#[test]
fn each_setting_changes_the_weights() {
    // The others refuse some of these, which `every_setting` allows for.
    let all = "dqn ddpg td3 sac tqc naf rdpg:";
    for &(context, changes) in [(all, COMMON)].iter().chain(IN_CONTEXT) {
        let (algorithms, context) = context.split_once(':').unwrap();
        for algo in algorithms.split(' ') {
            let weights =
                |change| bits(&mut trained(&settings(algo, &format!("{context}; {change}"))));
            let unchanged = weights("");
            for change in changes {
                assert!(weights(change) != unchanged, "{algo}, {context}: {change} had no effect");
            }
        }
    }
}

#[test]
fn a_setting_that_could_have_no_effect_is_refused_by_name() {
    let refuses = |algo: &str, changes: &[&str]| {
        for change in changes {
            let settings = format!("algo.name={algo}; {}; {change}", task_for(algo));
            let error = refusal(&mut NativeEnvironments, &settings);
            assert!(error.contains(change.split('=').next().unwrap()), "{algo}, {change}: {error}");
        }
    };

    let for_all = [
        "algo.prioritized_alpha=1; algo.prioritized=false",
        "algo.prioritized_beta=1; algo.prioritized=false",
        "her={}",
        "algo.buffer_size=2",
        "algo.gradient_steps=0",
        "algo.train_freq=[0, 'episode']",
        "algo.train_freq=[1, 'epoch']",
        "algo.tau=0",
        "network.q_head=true",
        "network.heads=2",
        "network.output={gain=1}",
        "network.scale_actions=false",
        "network.critic=shared",
        "network.critic=linear",
        "network.action_bounds=[-1, 1]",
    ];
    ALGORITHMS.into_iter().for_each(|algo| refuses(algo, &for_all));
    let of_noise = [
        "noise.kind=pink",
        "noise.sigma=0.1; noise.kind=none",
        "noise.theta=0.1; noise.kind=gaussian",
        "noise.distance=0.1",
        "noise.floor=0.1; noise.kind=ou; noise.decay=1",
    ];
    continuous().for_each(|algo| refuses(algo, &of_noise));

    let own_rates =
        "algo.learning_rate=0.1; algo.actor_learning_rate=1; algo.critic_learning_rate=1";
    for algo in ["ddpg", "td3", "rdpg"] {
        refuses(algo, &[own_rates, "network.log_std_init=-1"]);
    }
    refuses(
        "dqn",
        &[
            "noise=ou",
            "algo.exploration_final_eps=0.1; algo.noisy=true",
            "network.critic={hidden=[3]}",
        ],
    );
    refuses(
        "sac",
        &[
            &format!("{own_rates}; algo.ent_coef=0.1"),
            "algo.target_entropy=-2; algo.ent_coef=0.1",
            "algo.sde_sample_freq=4",
            "algo.prioritized_beta=0",
            "algo.ent_coef=automatic",
            "network.log_std_init=3",
        ],
    );
    refuses(
        "naf",
        &[
            "algo.temperature=1",
            "network.log_std_init=-9; algo.policy=gaussian",
            "algo.q_learning=false",
            "algo.baseline=zero",
            "algo.actor_critic=true",
            "algo.tau=0.5; algo.q_learning=false; algo.actor_critic=true; algo.policy=gaussian",
            "algo.baseline=target; algo.q_learning=false; algo.actor_critic=true; algo.policy=gaussian",
            "noise=ou; algo.actor_critic=true; algo.policy=gaussian",
        ],
    );
    refuses("tqc", &["algo.top_quantiles_to_drop_per_net=25", "algo.n_quantiles=1e6"]);
    refuses("crossq", &["algo.tau=0.1", "algo.batch_size=1"]);
    refuses("td7", &["network.memory={}", "algo.embedding_size=0"]);
    refuses("rdpg", &["network.memory=none"]);
    refuses("ppo", &["her={}", "noise=ou", "network.action_bounds=[-1, 1]", "noisy=true"]);
}

#[test]
fn the_actor_and_the_critic_each_follow_their_own_rate() {
    for algo in ["ddpg", "td3", "sac", "rdpg"] {
        let own = |agent: &mut Agent, part: &str| -> Vec<_> {
            agent.policy().parameters().filter(|(name, ..)| name.contains(part)).collect()
        };
        let mut start = trained(&settings(algo, "steps=1"));
        for (still, moving) in [("actor", "critic"), ("critic", "actor")] {
            let mut agent = trained(&settings(algo, &format!("algo.{still}_learning_rate=0")));
            assert!(own(&mut agent, still) == own(&mut start, still), "{algo}");
            assert!(own(&mut agent, moving) != own(&mut start, moving), "{algo}");
        }
    }
}
