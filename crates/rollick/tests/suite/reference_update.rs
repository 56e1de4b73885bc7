//! One whole PPO update, from raw experience to new weights, against PyTorch.
//!
//! `data/make_ppo_updates.py` runs this test to get the inputs (the first weights, what the
//! environment saw and the minibatch order), and computes the expected results from them alone.

use std::sync::{Arc, Mutex};

use rand::RngExt;
use rand::seq::SliceRandom;
use rollick::config::EnvConfig;
use rollick::env::{
    Batch, Copies, EnvError, Observation, Restored, Simulation, Space, Spaces, Step, Transition,
    Values, VectorEnv,
};
use rollick::{Agent, Environments, Purpose, Random};
use rollick_state::State;
use serde_json::{Map, Value, json};

use crate::config;
use crate::probe::mixed_actions;

const COMMON: &str = "env.id=walk; env.n_envs=3; algo.n_steps=25; algo.batch_size=32; algo.n_epochs=4; algo.gamma=0.9;
    algo.gae_lambda=0.8; algo.learning_rate=0.02; algo.clip_range=0.1; algo.ent_coef=0.03; algo.log_kl=true; network.hidden=[9, 5]";

/// A random walk that ends when it strays, with a reward that depends on the action.
#[derive(Clone)]
struct Walk(Space);

impl Simulation for Walk {
    type State = [f32; 3];

    fn spaces(&self) -> Spaces {
        Spaces { observation: Space::floats(&[-9.0; 3], &[9.0; 3]), action: self.0.clone() }
    }

    fn start(&self, random: &mut Random) -> [f32; 3] {
        [0.0, 2.0, random.random()]
    }

    fn step(&self, place: &mut [f32; 3], action: &[f32], random: &mut Random) -> Transition {
        let reward = place[1] + action.iter().map(|a| (a + place[0]).sin()).sum::<f32>();
        place.iter_mut().for_each(|x| *x += random.random_range(-1.0..1.0));
        Transition { reward: reward.into(), terminated: place[0].abs() > 1.3 }
    }

    fn observe(&self, place: &[f32; 3], mut observation: Observation<'_>) {
        observation.floats(0).copy_from_slice(place);
    }
}

#[derive(Clone)]
struct Recording {
    walk: Walk,
    events: Arc<Mutex<Vec<Value>>>,
}

struct Recorded(Copies<Walk>, Recording);

fn floats(batch: &Batch) -> &[f32] {
    let Values::Floats(floats) = &batch.leaves()[0] else { unreachable!() };
    floats
}

impl VectorEnv for Recorded {
    fn spaces(&self) -> &Spaces {
        self.0.spaces()
    }

    fn copies(&self) -> usize {
        self.0.copies()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        self.0.reset(seeds, observations)
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        let before = step.observations.clone();
        self.0.step(actions, step)?;
        self.1.events.lock().unwrap().push(json!({
            "observations": floats(&before),
            "actions": actions,
            "rewards": step.rewards,
            "outcomes": step.outcomes.iter().map(|outcome| format!("{outcome:?}")).collect::<Vec<_>>(),
            "next": floats(&step.observations),
            "final": floats(&step.final_observations),
        }));
        Ok(())
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        self.0.save()
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        self.0.restore(state)
    }
}

impl Environments for Recording {
    fn spaces(&mut self, _: &EnvConfig) -> rollick::Result<Spaces> {
        Ok(self.walk.spaces())
    }

    fn make(
        &mut self,
        config: &rollick::Config,
        _: Purpose,
    ) -> rollick::Result<Box<dyn VectorEnv>> {
        Ok(Box::new(Recorded(
            Copies::new(self.walk.clone(), config.env.n_envs, Some(6)),
            self.clone(),
        )))
    }
}

fn parameters(agent: &mut Agent) -> Map<String, Value> {
    agent.policy().parameters().map(|(name, _, values)| (name, json!(values))).collect()
}

fn assert_matches_pytorch(case: &str, action: Space, settings: &str) {
    let config = config(&format!("{COMMON}; {settings}"));
    let mut recording = Recording { walk: Walk(action), events: Arc::default() };
    let mut agent = Agent::new(config.clone(), &mut recording).unwrap();
    let start = parameters(&mut agent);
    agent.update().unwrap();

    if let Some(folder) = std::env::var_os("PPO_INPUTS") {
        let (mut rows, mut random): (Vec<u32>, _) =
            ((0..75).collect(), rollick_state::stream(0, "minibatches"));
        let orders = [(); 4].map(|()| {
            rows.shuffle(&mut random);
            rows.clone()
        });
        let inputs = json!({ "config": config, "start": start, "steps": *recording.events.lock().unwrap(), "orders": orders });
        std::fs::write(
            std::path::Path::new(&folder).join(format!("{case}.json")),
            inputs.to_string(),
        )
        .unwrap();
    }

    let expected: Value = serde_json::from_str(include_str!("data/ppo_updates.json")).unwrap();
    let close = |ours: f64, theirs: &Value| {
        (ours - theirs.as_f64().unwrap()).abs() < 1e-5 * ours.abs().max(1.0)
    };
    for (name, _, values) in agent.policy().parameters() {
        let theirs = expected[case]["parameters"][&name].as_array().unwrap();
        let agree = values.len() == theirs.len()
            && values.iter().zip(theirs).all(|(&ours, theirs)| close(ours.into(), theirs));
        assert!(agree, "{name}: {values:?} but {theirs:?}");
    }

    let metrics = agent.metrics();
    for (name, theirs) in expected[case]["metrics"].as_object().unwrap() {
        assert!(
            close(metrics.get(name).unwrap(), theirs),
            "{name}: {:?} but {theirs}",
            metrics.get(name)
        );
    }
    assert!(metrics.get("train/clip_fraction") > Some(0.05), "the case must reach the clipping");
}

#[test]
fn a_categorical_update_matches_pytorch() {
    assert_matches_pytorch("categorical", Space::discrete(3), "");
}

#[test]
fn a_gaussian_update_with_every_option_matches_pytorch() {
    let settings = "env.normalize_obs=true; env.clip_obs=1.5; env.normalize_reward=true; env.clip_reward=1; algo.clip_range_vf=0.3;
        algo.advantage_scope=rollout; algo.target_kl=0.04; network.critic=shared; network.activation=relu; network.log_std_init=-0.5";
    assert_matches_pytorch(
        "gaussian",
        Space::floats(&[f32::NEG_INFINITY; 2], &[f32::INFINITY; 2]),
        settings,
    );
}

#[test]
fn an_update_with_mixed_actions_matches_pytorch() {
    assert_matches_pytorch(
        "mixed",
        mixed_actions(),
        "algo.normalize_advantage=false; algo.max_grad_norm=1000",
    );
}
