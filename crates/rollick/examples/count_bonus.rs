//! A count-based bonus, added from outside the crate:
//! `cargo run --release -p rollick --example count_bonus`

use std::collections::BTreeMap;

use rollick::bonus::{Bonus, Past, Tools, Transition};
use rollick::env::View;
use rollick::{Agent, Metrics, NativeEnvironments, Settings, State, StateError};

/// Pays 1/√n for the n-th visit to a state.
#[derive(Default)]
struct Counts(BTreeMap<u64, u64>);

/// Rooms shows only zeros and ones, so an observation fits in the bits of one number.
fn key(observation: View<'_>) -> u64 {
    observation.floats(0).iter().fold(0, |key, &bit| key << 1 | bit as u64)
}

impl Bonus for Counts {
    fn score(&mut self, _: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        for (transition, score) in transitions.iter().zip(scores) {
            let visits = self.0.get(&key(transition.next)).unwrap_or(&0) + 1;
            *score = (visits as f32).sqrt().recip();
        }
    }

    fn learn(
        &mut self,
        _: &mut Tools<'_>,
        past: Past<'_>,
        notes: &mut Metrics,
    ) -> rollick::Result<()> {
        past.fresh.iter().for_each(|each| *self.0.entry(key(each.next)).or_default() += 1);
        notes.set("states", self.0.len() as f64);
        Ok(())
    }

    fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put("keys", Vec::from_iter(self.0.keys().copied()));
        state.put("counts", Vec::from_iter(self.0.values().copied()));
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.0 = state.get("keys")?.into_iter().zip(state.get("counts")?).collect();
        Ok(())
    }
}

const CONFIG: &str = r#"
    steps = "300k"
    env = { id = "Rooms-v0", n_envs = 16 }
    algo = { n_steps = 128, batch_size = 256, n_epochs = 4, ent_coef = 0.01 }
    bonus.own.count = { weight = 0.1, value_head = true }
"#;

fn main() -> rollick::Result<()> {
    let mut config = Settings::from_toml(CONFIG, "example")?.resolve()?;
    config.bonus.add("count", |_| Counts::default());

    let mut agent = Agent::new(config, &mut NativeEnvironments)?;
    while agent.finished().is_none() {
        agent.update()?;
        let [states, success] = ["bonus/own/count/states", "rollout/success_rate"]
            .map(|key| agent.metrics().get(key).unwrap_or(0.0));
        println!("{:>6} steps: {states} cells found, success {success:.2}", agent.steps());
    }
    Ok(())
}
