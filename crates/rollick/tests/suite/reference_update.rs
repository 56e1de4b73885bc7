//! Whole updates of every algorithm, from raw experience to new weights, against PyTorch.
//!
//! `data/make_updates.py` runs these tests to get the inputs (the first weights, what the
//! environment saw and the minibatch order), and computes the expected results from them alone.

use std::path::Path;
use std::sync::Arc;

use rand::seq::SliceRandom;
use rollick::env::Space;
use rollick::{Agent, Config, Metrics};
use serde_json::{Map, Value, json};

use crate::config;
use crate::probe::mixed_actions;
use crate::walk::{Recording, Walk};

const COMMON: &str =
    "env.id=walk; env.n_envs=3; algo.n_steps=25; algo.gamma=0.9; algo.gae_lambda=0.8;
    algo.learning_rate=0.02; algo.ent_coef=0.03; algo.log_kl=true; network.hidden=[9, 5]";
const PPO: &str = "algo.batch_size=32; algo.n_epochs=4; algo.clip_range=0.1";
const TRPO: &str = "algo.name=trpo; algo.batch_size=32; algo.n_critic_updates=2; algo.cg_max_steps=4; network.hidden=[4]";
const CNN: &str = "network.encoder=[{conv={channels=3, kernel=3, padding=1}}, {max_pool={kernel=3, stride=2, padding=1}},
    'residual', 'layer_norm', {conv={channels=4, kernel=2, stride=2, padding=1}}, 'tanh', {linear=5}, 'relu']";

#[derive(Clone, Copy)]
struct Case<'a> {
    name: &'a str,
    action: &'a str,
    has_image: bool,
    has_masks: bool,
    /// A second update starts from carried memories, moments and statistics.
    updates: usize,
}

fn case<'a>(name: &'a str, action: &'a str, updates: usize) -> Case<'a> {
    Case { name, action, has_image: false, has_masks: false, updates }
}

/// For each update, the order of the sequences in each of its passes.
fn orders(config: &Config, updates: usize) -> Vec<Vec<Vec<usize>>> {
    let algo = json!(config.algo);
    let passes: u64 =
        ["n_epochs", "n_critic_updates"].iter().filter_map(|key| algo[key].as_u64()).sum();
    let len = config.network.memory.as_ref().map_or(1, |memory| memory.sequence_length.unwrap());

    let mut random = rollick_state::stream(0, "minibatches");
    let update = |_| {
        let mut order: Vec<_> = (0..3 * 25usize.div_ceil(len)).collect();
        let pass = |_| {
            order.shuffle(&mut random);
            order.clone()
        };
        (0..passes).map(pass).collect()
    };
    (0..updates).map(update).collect()
}

fn assert_matches_pytorch(case: Case<'_>, settings: &[&str]) -> Metrics {
    let Case { name, has_image, has_masks, updates, .. } = case;
    let action = match case.action {
        "discrete" => Space::discrete(3),
        "mixed" => mixed_actions(),
        _ => Space::floats(&[f32::NEG_INFINITY; 2], &[f32::INFINITY; 2]),
    };
    let mut recording =
        Recording { walk: Walk { action, has_image, has_masks }, events: Arc::default() };
    let mut agent =
        Agent::new(config(&format!("{COMMON}; {}", settings.join(";"))), &mut recording).unwrap();

    let start: Map<_, _> = agent
        .policy()
        .parameters()
        .map(|(name, shape, values)| (name, json!([shape, values])))
        .collect();
    (0..updates).for_each(|_| agent.update().unwrap());
    if let Some(folder) = std::env::var_os("UPDATE_INPUTS") {
        let inputs = json!({
            "config": agent.config(),
            "action": case.action,
            "start": start,
            "steps": *recording.events.lock().unwrap(),
            "orders": orders(agent.config(), updates),
        });
        std::fs::write(Path::new(&folder).join(format!("{name}.json")), inputs.to_string())
            .unwrap();
    }

    let expected: Value = serde_json::from_str(include_str!("data/updates.json")).unwrap();
    let close = |ours: f64, theirs: &Value| {
        (ours - theirs.as_f64().unwrap()).abs() < 1e-5 * ours.abs().max(1.0)
    };
    for (weight, _, values) in agent.policy().parameters() {
        let theirs = expected[name]["parameters"][&weight].as_array().unwrap();
        let agree = values.len() == theirs.len()
            && values.iter().zip(theirs).all(|(&ours, theirs)| close(ours.into(), theirs));
        assert!(agree, "{weight}: {values:?} but {}", json!(theirs));
    }

    let metrics = agent.metrics();
    for (key, theirs) in expected[name]["metrics"].as_object().unwrap() {
        assert!(
            close(metrics.get(key).unwrap(), theirs),
            "{key}: {:?} but {theirs}",
            metrics.get(key)
        );
    }
    metrics
}

fn assert_ppo_matches_pytorch(case: Case<'_>, settings: &[&str]) {
    let metrics = assert_matches_pytorch(case, &[&[PPO], settings].concat());
    assert!(metrics.get("train/clip_fraction") > Some(0.05), "the case must reach the clipping");
}

#[test]
fn ppo_with_a_categorical_action() {
    assert_ppo_matches_pytorch(case("categorical", "discrete", 1), &[]);
}

#[test]
fn ppo_with_a_gaussian_and_normalisers() {
    let settings = "env.normalize_obs=true; env.clip_obs=1.5; env.normalize_reward=true; env.clip_reward=1; algo.clip_range_vf=0.3;
        algo.advantage_scope=rollout; algo.target_kl=0.04; network.critic=shared; network.activation=relu; network.log_std_init=-0.5";
    assert_ppo_matches_pytorch(case("gaussian", "box", 1), &[settings]);
}

#[test]
fn ppo_with_mixed_actions() {
    let settings = "algo.normalize_advantage=false; algo.max_grad_norm=1000";
    assert_ppo_matches_pytorch(case("mixed", "mixed", 1), &[settings]);
}

#[test]
fn ppo_with_pixels_an_lstm_masks_and_a_privileged_critic() {
    let settings = "network.pixels=true; network.memory={size=3, sequence_length=7}; network.keys=['image'];
        network.critic={layers=[{linear=4}, 'layer_norm', 'relu']}; algo.learning_rate=0.005; algo.n_epochs=2; algo.clip_range=0.01";
    let case = Case { has_image: true, has_masks: true, ..case("lstm", "discrete", 2) };
    assert_ppo_matches_pytorch(case, &[CNN, settings]);
}

#[test]
fn ppo_with_state_dependent_noise_positive_advantages_and_a_stand_alone_critic() {
    let settings = "algo.use_sde=true; algo.positive_advantage=true; algo.objective=surrogate; algo.clip_range=0.2; algo.n_epochs=2;
        algo.n_critic_updates=2; algo.critic_learning_rate=0.01; env.sign_rewards=true";
    assert_ppo_matches_pytorch(case("sde", "box", 2), &[settings]);
}

#[test]
fn a2c_with_a_masked_q_head_and_sampled_entropy_in_the_rewards() {
    let settings = "algo.name=a2c; algo.learning_rate=0.005; network.q_head=true; algo.critic_target=returns;
        algo.entropy_mode=max; algo.entropy_estimate=sampled; algo.entropy_softplus=true; algo.ent_coef=0.5";
    assert_matches_pytorch(Case { has_masks: true, ..case("q_head", "discrete", 2) }, &[settings]);
}

#[test]
fn a2c_with_codes_normalised_by_channel_and_a_gap_critic() {
    let settings = "algo.name=a2c; algo.learning_rate=0.002; network.critic=gap; algo.entropy_mode=max; algo.entropy_stop_gradient=false";
    assert_matches_pytorch(Case { has_image: true, ..case("gap", "box", 2) }, &[CNN, settings]);
}

#[test]
fn vpg_with_a_gru_and_a_stand_alone_critic() {
    let settings = "algo.name=vpg; network.memory={kind='gru', size=3, sequence_length=4}; algo.batch_size=30; algo.n_critic_updates=2";
    assert_matches_pytorch(case("gru", "mixed", 2), &[settings]);
}

#[test]
fn vpg_with_the_linear_baseline() {
    let settings = "algo.name=vpg; network.critic=linear; algo.positive_advantage=true; algo.critic_target=returns";
    assert_matches_pytorch(case("linear", "discrete", 2), &[settings]);
}

#[test]
fn trpo_with_mixed_actions_and_a_line_search() {
    let metrics = assert_matches_pytorch(
        case("trpo", "mixed", 1),
        &[TRPO, "algo.target_kl=2; algo.cg_damping=0.01"],
    );
    assert!(metrics.get("train/step_share") < Some(1.0), "the case must shrink its step");
}

#[test]
fn trpo_with_a_cnn_an_lstm_and_masks() {
    let settings =
        "network.pixels=true; network.memory={size=2, sequence_length=7}; algo.learning_rate=0.002";
    let case = Case { has_image: true, has_masks: true, ..case("trpo_lstm", "discrete", 2) };
    assert_matches_pytorch(case, &[TRPO, CNN, settings]);
}

#[test]
fn trpo_with_a_gru_and_state_dependent_noise() {
    let settings = "network.memory={kind='gru', size=3, sequence_length=7}; algo.use_sde=true";
    assert_matches_pytorch(case("trpo_gru", "box", 1), &[TRPO, settings]);
}
