//! Trains PPO on an environment defined here: `cargo run --release -p rollick --example own_environment`

use rollick::env::{Observation, Simulation, Space, Spaces, Transition};
use rollick::rand::RngExt;
use rollick::{Agent, Random, Settings, Simulated};

/// A point on a line, which is paid for being near the origin.
#[derive(Clone)]
struct Homing;

impl Simulation for Homing {
    type State = f32;

    fn spaces(&self) -> Spaces {
        Spaces {
            observation: Space::floats(&[-5.0], &[5.0]),
            action: Space::floats(&[-0.2], &[0.2]),
        }
    }

    fn start(&self, random: &mut Random) -> f32 {
        random.random_range(-1.0..1.0)
    }

    fn step(&self, position: &mut f32, action: &[f32], _: &mut Random) -> Transition {
        *position += action[0];
        Transition { reward: -f64::from(position.abs()), terminated: false }
    }

    fn observe(&self, position: &f32, mut observation: Observation<'_>) {
        observation.floats(0)[0] = *position;
    }
}

const CONFIG: &str = r#"
    steps = "50k"
    env = { id = "Homing", n_envs = 8, max_episode_steps = 20 }
    algo = { n_steps = 128, gamma = 0.9 }
"#;

fn main() -> rollick::Result<()> {
    let config = Settings::from_toml(CONFIG, "example")?.resolve()?;
    let mut agent = Agent::new(config, &mut Simulated(Homing))?;

    while agent.finished().is_none() {
        agent.update()?;
        println!(
            "{:>6} steps: return {:.2}",
            agent.steps(),
            agent.mean_return().unwrap_or(f64::NAN)
        );
    }
    Ok(())
}
