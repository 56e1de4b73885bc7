//! The library's behaviour, through its public interface. One binary, to link once.

mod bonuses;
mod config;
mod every_setting;
#[cfg(feature = "gpu")]
mod gpu;
mod imitation;
mod learning;
mod networks;
mod off_policy;
mod on_policy;
mod own_methods;
mod probe;
mod reference_update;
mod regularizers;
mod resuming;
mod spaces;
mod starting;
mod stored;
mod tasks;
mod values;
mod walk;

use rollick::{Agent, Config, Environments, NativeEnvironments, Settings};

/// A config from `KEY=VALUE` assignments separated by semicolons.
fn config(assignments: &str) -> Config {
    try_config(assignments).unwrap()
}

fn try_config(assignments: &str) -> rollick::Result<Config> {
    let mut settings = Settings::default();
    let assignments = assignments.split(';').filter(|assignment| !assignment.trim().is_empty());
    ["threads=1"]
        .into_iter()
        .chain(assignments)
        .try_for_each(|assignment| settings.assign(assignment))?;
    settings.resolve()
}

fn trained_on(environments: &mut dyn Environments, assignments: &str) -> Agent {
    let mut agent = Agent::new(config(assignments), environments).unwrap();
    agent.train().unwrap();
    agent
}

fn trained(assignments: &str) -> Agent {
    trained_on(&mut NativeEnvironments, assignments)
}

/// Why a run cannot be set up.
fn refusal(environments: &mut dyn Environments, assignments: &str) -> String {
    let agent = try_config(assignments).and_then(|config| Agent::new(config, environments));
    agent.expect_err(assignments).to_string()
}

fn metric(agent: &Agent, key: &str) -> f64 {
    agent.metrics().get(key).expect(key)
}

/// Every weight and statistic, bit for bit.
fn bits(agent: &mut Agent) -> Vec<u32> {
    agent.policy().parameters().flat_map(|(_, _, values)| values).map(f32::to_bits).collect()
}
