//! Gradient steps of every algorithm, from raw experience to new weights, against PyTorch.
//!
//! `data/make_replay_updates.py` runs these tests to get the inputs (the first weights, what the
//! environment saw and the random numbers), and computes the expected results from them alone.

use std::path::Path;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick::env::Space;
use rollick::{Agent, stream};
use serde_json::{Map, Value, json};

use crate::config;
use crate::walk::{Recording, Walk};

/// All the gradient steps come after the last step of the copies.
const COMMON: &str = "env.id=walk; env.n_envs=3; steps=90; algo.learning_starts=0; algo.train_freq=30; algo.gradient_steps=4;
    algo.batch_size=16; algo.gamma=0.9; algo.tau=0.3; algo.learning_rate=0.01; network.hidden=[9, 5]; network.activation=tanh";
const LAYER_NORM: &str = "network.hidden=none; network.activation=none; network.layers=[{linear=8}, 'layer_norm', 'relu']";

/// The slots that replay tries, as `[copy, index]`. An ending takes a slot of its own.
fn tried_slots(steps: &[Value]) -> Vec<[u32; 2]> {
    let endings = |copy| steps.iter().filter(|step| step["outcomes"][copy] != "Continued").count();
    let longest = 1 + steps.len() + (0..3usize).map(endings).max().unwrap();
    let mut random = stream(0, "replay");
    (0..1_000).map(|_| [3, longest as u32].map(|end| random.random_range(0..end))).collect()
}

fn assert_matches_pytorch(name: &str, walk: Walk, settings: &str) {
    let mut recording = Recording { walk, events: Arc::default() };
    let mut agent = Agent::new(config(&format!("{COMMON}; {settings}")), &mut recording).unwrap();
    let parameters = agent.policy().parameters();
    let start: Map<_, _> =
        parameters.map(|(name, shape, values)| (name, json!([shape, values]))).collect();
    agent.train().unwrap();

    if let Some(folder) = std::env::var_os("UPDATE_INPUTS") {
        let steps = recording.events.lock().unwrap();
        let normals: Vec<f32> =
            stream(0, "updates").sample_iter(StandardNormal).take(2_000).collect();
        let uniforms: Vec<f64> = stream(0, "replay").random_iter().take(200).collect();
        let inputs = json!({
            "config": agent.config(),
            "start": start,
            "steps": *steps,
            "slots": tried_slots(&steps),
            "normals": normals,
            "uniforms": uniforms,
        });
        std::fs::write(Path::new(&folder).join(format!("{name}.json")), inputs.to_string())
            .unwrap();
    }

    let expected: Value =
        serde_json::from_str(include_str!("../data/replay_updates.json")).unwrap();
    let close = |ours: f64, theirs: &Value| {
        (ours - theirs.as_f64().unwrap()).abs() < 1e-5 * ours.abs().max(1.0)
    };
    for (weight, _, values) in
        agent.policy().parameters().filter(|(name, ..)| name.starts_with("policy."))
    {
        let theirs = expected[name]["parameters"][&weight].as_array().unwrap();
        // The script leaves out a weight that single precision cannot decide.
        let agrees =
            |(&ours, theirs): (&f32, &Value)| theirs.is_null() || close(ours.into(), theirs);
        let agree = values.len() == theirs.len() && values.iter().zip(theirs).all(agrees);
        assert!(agree, "{weight}: {values:?} but {}", json!(theirs));
    }
    for (key, theirs) in expected[name]["metrics"].as_object().unwrap() {
        let ours = super::metric(&agent, key);
        assert!(close(ours, theirs), "{key}: {ours} but {theirs}");
    }
}

fn discrete() -> Walk {
    Walk { action: Space::discrete(3), has_image: false, has_masks: true }
}

fn continuous() -> Walk {
    Walk { action: Space::floats(&[-1.0, -3.0], &[2.0, 1.0]), has_image: false, has_masks: false }
}

#[test]
fn double_dueling_dqn_with_masks_and_three_step_returns() {
    let settings = "algo.name=dqn; algo.dueling=true; algo.n_steps=3; algo.max_grad_norm=0.5; algo.learning_rate=0.05";
    assert_matches_pytorch("dqn", discrete(), settings);
}

#[test]
fn plain_dqn_with_noisy_layers() {
    let settings = "algo.name=dqn; algo.double=false; algo.noisy=true; network.activation=relu";
    assert_matches_pytorch("noisy", discrete(), settings);
}

#[test]
fn dqn_with_pixels_and_a_gru() {
    let settings = "algo.name=dqn; network.pixels=true; network.memory={kind='gru', size=3, sequence_length=4}; algo.n_steps=2;
        network.encoder=[{conv={channels=2, kernel=3, stride=2}}, 'tanh', {linear=4}]";
    assert_matches_pytorch("recurrent_dqn", Walk { has_image: true, ..discrete() }, settings);
}

#[test]
fn ddpg_with_two_rates_and_scaled_rewards() {
    let settings =
        "algo.name=ddpg; algo.actor_learning_rate=0.03; algo.reward_scale=0.5; algo.tau=1";
    assert_matches_pytorch("ddpg", continuous(), &format!("{settings}; {LAYER_NORM}"));
}

#[test]
fn td3_with_noise_that_reaches_both_limits() {
    let settings = "algo.name=td3; algo.target_policy_noise=1; algo.target_noise_clip=1.2";
    assert_matches_pytorch("td3", continuous(), settings);
}

#[test]
fn sac_with_a_learned_weight() {
    let settings = "algo.name=sac; algo.ent_coef=auto_0.5; algo.critic_learning_rate=0.02; network.activation=relu";
    assert_matches_pytorch("sac", continuous(), settings);
}

#[test]
fn sac_with_state_dependent_noise() {
    let settings = "algo.name=sac; algo.use_sde=true; algo.ent_coef=0.2; algo.target_update_interval=2; network.log_std_init=-1";
    assert_matches_pytorch("sde", continuous(), settings);
}

#[test]
fn dueling_quantile_dqn() {
    let settings = "algo.name=dqn; algo.n_quantiles=4; algo.dueling=true; algo.n_steps=2";
    assert_matches_pytorch("quantile_dqn", discrete(), settings);
}

#[test]
fn tqc_with_two_step_returns() {
    let settings = "algo.name=tqc; algo.n_quantiles=5; algo.ent_coef=auto_0.5; algo.n_steps=2";
    assert_matches_pytorch("tqc", continuous(), settings);
}

#[test]
fn crossq_before_and_after_its_warm_up() {
    let settings = "algo.name=crossq; algo.tau=0.005; algo.policy_delay=2; algo.gradient_steps=6;
        algo.renorm_warmup_steps=1; algo.batch_norm_momentum=0.3; algo.ent_coef=auto_0.5";
    assert_matches_pytorch("crossq", continuous(), settings);
}

#[test]
fn td7_through_three_generations_of_encoders() {
    let settings = "algo.name=td7; algo.tau=1; algo.embedding_size=4; algo.gradient_steps=7;
        algo.target_update_interval=2; network.activation=relu";
    assert_matches_pytorch("td7", continuous(), settings);
}

#[test]
fn naf_with_two_actions() {
    assert_matches_pytorch("naf", continuous(), "algo.name=naf; algo.learning_rate=0.03");
}

#[test]
fn naf_with_a_memory_of_clipped_actions() {
    let settings = "algo.name=naf; algo.policy=boltzmann; algo.temperature=2; network.memory={size=3, sequence_length=4}";
    assert_matches_pytorch("recurrent_naf", continuous(), settings);
}

/// PyTorch evaluates each prefix of an episode alone, and knows of no padding.
#[test]
fn rdpg_on_whole_episodes_with_any_padding() {
    for len in [6, 50] {
        let settings = format!(
            "algo.name=rdpg; algo.batch_size=3; network.memory={{size=3, sequence_length={len}}}"
        );
        assert_matches_pytorch("rdpg", continuous(), &settings);
    }
}
