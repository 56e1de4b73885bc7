//! Training on the machine's best adapter, which may be software. Without one these tests fail.

use std::fs;

use rollick::{Agent, NativeEnvironments, Policy, Saved, Settings};
use rollick_graph::Adapter;

use crate::{bits, config, metric, refusal, trained};

/// How far the weights may end from the CPU's, as a share of how far the CPU's have moved.
const TOLERANCE: f32 = 0.01;

const PPO: &str = "env.id=CartPole-v1; env.n_envs=4; algo={n_steps=16, batch_size=32, n_epochs=2}";

fn device() -> String {
    let adapter = Adapter::all().first().expect("a GPU, or mesa-vulkan-drivers");
    format!("device='gpu:{}'", adapter.name())
}

fn on_a_gpu(settings: &str) -> String {
    format!("{settings}; {}", device())
}

fn agent(settings: &str) -> Agent {
    Agent::new(config(settings), &mut NativeEnvironments).unwrap()
}

fn weights(agent: &mut Agent) -> Vec<f32> {
    bits(agent).into_iter().map(f32::from_bits).collect()
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt()
}

fn assert_an_update_is_as_on_the_cpu(settings: &str) {
    assert_updates_agree([settings, &on_a_gpu(settings)].map(agent));
}

fn assert_updates_agree([mut cpu, mut gpu]: [Agent; 2]) {
    let start = weights(&mut cpu);
    assert!(start == weights(&mut gpu));
    cpu.update().unwrap();
    gpu.update().unwrap();

    let end = weights(&mut cpu);
    let (moved, apart) = (distance(&start, &end), distance(&end, &weights(&mut gpu)));
    assert!(moved > 0.0 && apart < TOLERANCE * moved, "{apart} apart, after moving {moved}");

    for (key, theirs) in cpu.metrics().iter().filter(|(key, _)| !key.starts_with("time/")) {
        let (ours, allowed) = (metric(&gpu, key), 1e-3 * theirs.abs().max(1.0));
        assert!((ours - theirs).abs() < allowed, "{key} is {ours}, not {theirs}");
    }
}

macro_rules! updates {
    ($($name:ident: $settings:literal,)*) => {
        mod one_update_matches_the_cpus {
            $(
                #[test]
                fn $name() {
                    super::assert_an_update_is_as_on_the_cpu($settings);
                }
            )*
        }
    };
}

updates! {
    ppo_with_a_cnn: "env={id='CatchPixels-v0', n_envs=2, frame_stack=4}; network.encoder=nature_cnn; algo={n_steps=8, batch_size=8, n_epochs=2}",
    recurrent_ppo: "env={id='CartPoleNoVel-v1', n_envs=4}; network.memory.size=16; algo={n_steps=32, batch_size=64, n_epochs=2}",
    trpo: "env={id='Pendulum-v1', n_envs=4}; algo={name='trpo', n_steps=64, cg_max_steps=5, n_critic_updates=2}",
    dqn: "env.id=CartPole-v1; algo={name='dqn', learning_starts=32, target_update_interval=20}",
    sac: "env.id=Pendulum-v1; network.hidden=[32, 32]; algo={name='sac', learning_starts=80, batch_size=32}",
    attention: "env={id='CartPole-v1', n_envs=4, frame_stack=3}; network.encoder=[{attention={width=8, heads=2}}]; algo={n_steps=16, batch_size=32, n_epochs=2}",
    ppo_with_add_ons: "env={id='CartPole-v1', n_envs=4, normalize_obs=true}; bonus.rnd={}; regularizer.mirror={}; algo={n_steps=16, batch_size=32, n_epochs=2}",
}

#[test]
fn updates_of_pytorch_modules_match_the_cpus() {
    for run in ["module", "algorithm"] {
        let saved = Saved::checkpoint_at(format!("tests/stored/format-2/{run}")).unwrap();
        assert_updates_agree([PPO, &on_a_gpu(PPO)].map(|settings| {
            let mut stored = saved.config().unwrap();
            (stored.device, stored.eval) = (config(settings).device, None);
            Agent::restore(&saved, stored, &mut NativeEnvironments).unwrap()
        }));
    }
}

#[test]
fn ppo_learns_catch_and_not_without_a_learning_rate() {
    let settings = "steps=30_000; env={id='Catch-v0', n_envs=64}; \
        network={encoder='mlp', hidden=[64], critic='shared'}; \
        algo={learning_rate=1e-2, n_steps=16, batch_size=256, n_epochs=4, ent_coef=0.01}";
    let learned = trained(&on_a_gpu(settings)).mean_return().unwrap();
    let control = format!("{settings}; algo.learning_rate=0; algo.n_epochs=1; steps=4_000");
    let chance = trained(&on_a_gpu(&control)).mean_return().unwrap();
    assert!(learned > 0.8 && chance < -0.4, "{learned}, against {chance}");
}

#[test]
fn a_run_repeats_and_resumes_to_the_byte() {
    let settings = on_a_gpu(&format!("{PPO}; steps=192"));
    let [whole, again, interrupted] = [3, 3, 1].map(|updates| {
        let (folder, mut agent) = (tempfile::tempdir().unwrap(), agent(&settings));
        agent.record_to(&folder).unwrap();
        (0..updates).for_each(|_| agent.update().unwrap());
        agent.checkpoint().unwrap();
        folder
    });
    let mut resumed =
        Agent::resume(&interrupted, Settings::default(), &mut NativeEnvironments).unwrap();
    assert_eq!(resumed.config().device, config(&settings).device);
    resumed.train().unwrap();

    let [whole, again, interrupted] = [whole, again, interrupted]
        .map(|folder| fs::read(folder.path().join("checkpoint.safetensors")).unwrap());
    assert!(whole == again && whole == interrupted);
}

#[test]
fn a_checkpoint_goes_to_the_cpu_and_back_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    let path = |index: usize| folder.path().join(format!("{index}.safetensors"));
    let settings = format!("{PPO}; steps=64");
    let mut first = trained(&on_a_gpu(&settings));
    first.save(path(0)).unwrap();
    assert!(Policy::load(path(0)).unwrap().parameters().eq(first.policy().parameters()));

    for (index, settings) in [settings.clone(), on_a_gpu(&settings)].iter().enumerate() {
        let saved = Saved::checkpoint_at(path(index)).unwrap();
        let mut agent = Agent::restore(&saved, config(settings), &mut NativeEnvironments).unwrap();
        agent.save(path(index + 1)).unwrap();
        assert!(fs::read(path(index + 1)).unwrap() == fs::read(path(0)).unwrap());
        agent.update().unwrap();
        assert!(bits(&mut agent) != bits(&mut first));
    }
}

#[test]
fn software_is_used_only_when_it_is_named() {
    let unknown = refusal(&mut NativeEnvironments, &format!("{PPO}; device=gpu:none-such"));
    assert!(unknown.contains(Adapter::all()[0].name()), "{unknown}");

    let plain = Agent::new(config(&format!("{PPO}; device=GPU")), &mut NativeEnvironments);
    let is_refused = plain.is_err_and(|error| error.to_string().contains("gpu:NAME"));
    assert_eq!(is_refused, Adapter::all().iter().all(Adapter::is_software));
}

#[test]
fn divergence_is_reported() {
    let settings = on_a_gpu(&format!("{PPO}; algo.learning_rate=1e30"));
    let error = agent(&settings).update().unwrap_err().to_string();
    assert!(error.contains("diverged"), "{error}");
}
