//! What the critic learns at endings, and where impossible numbers are caught.

use rollick::config::EnvConfig;
use rollick::env::{Batch, Copies, EnvError, Restored, Simulation, Spaces, Step, VectorEnv};
use rollick::{Agent, Environments, Error, NativeEnvironments, Purpose};
use rollick_state::State;

use crate::probe::Probe;
use crate::{config, trained_on};

const FIT_VALUES: &str =
    "env.id=probe; steps=30k; env.n_envs=4; algo.n_steps=32; algo.gamma=0.9; network.hidden=[16];
    algo.learning_rate={linear=[3e-3, 0]}";

pub fn value(agent: &mut Agent, observation: f32) -> f32 {
    agent.policy().value(&Probe::observation(observation), &Default::default()).unwrap()[0]
}

#[test]
fn a_time_limit_is_not_death() {
    for algo in ["ppo", "a2c; algo.n_steps=4; algo.learning_rate={linear=[0.01, 0]}", "vpg", "trpo"]
    {
        let settings = format!("{FIT_VALUES}; env.max_episode_steps=5; algo.name={algo}");
        let mut agent = trained_on(&mut Probe::default().environments(), &settings);
        assert!((value(&mut agent, 1.0) - 10.0).abs() < 0.1, "{algo}");
        assert_eq!(agent.mean_return(), Some(5.0));
    }
}

#[test]
fn termination_is_death() {
    let probe = Probe { observe: |age| age, terminates_at: 2.0, ..Probe::default() };
    let mut agent = trained_on(&mut probe.environments(), FIT_VALUES);
    assert!((value(&mut agent, 0.0) - 1.9).abs() < 0.02);
    assert!((value(&mut agent, 1.0) - 1.0).abs() < 0.02);
}

#[test]
fn truncation_bootstraps_from_the_true_last_observation_and_not_the_reset_one() {
    // The first step pays 0 and the rest pay 1, so the start is worth 9 and every later state 10.
    let probe = Probe {
        observe: |age| age.min(1.0),
        reward: |age, _| f64::from(age > 1.0),
        ..Probe::default()
    };
    let mut agent =
        trained_on(&mut probe.environments(), &format!("{FIT_VALUES}; env.max_episode_steps=3"));
    assert!((value(&mut agent, 0.0) - 9.0).abs() < 0.1);
    assert!((value(&mut agent, 1.0) - 10.0).abs() < 0.1);
}

/// Four healthy copies, one of which is spoilt at its 137th step.
struct Spoilt {
    env: Copies<Probe>,
    steps: usize,
    spoil: fn(&mut Step),
}

impl VectorEnv for Spoilt {
    fn spaces(&self) -> &Spaces {
        self.env.spaces()
    }

    fn copies(&self) -> usize {
        self.env.copies()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        self.env.reset(seeds, observations)
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        self.steps += 1;
        self.env
            .step(actions, step)
            .inspect(|()| _ = (self.steps == 137).then(|| (self.spoil)(step)))
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        self.env.save()
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        self.env.restore(state)
    }
}

struct Spoiling(fn(&mut Step));

impl Environments for Spoiling {
    fn spaces(&mut self, _: &EnvConfig) -> rollick::Result<Spaces> {
        Ok(Probe::default().spaces())
    }

    fn make(&mut self, _: &rollick::Config, _: Purpose) -> rollick::Result<Box<dyn VectorEnv>> {
        Ok(Box::new(Spoilt {
            env: Copies::new(Probe::default(), 4, Some(137)),
            steps: 0,
            spoil: self.0,
        }))
    }
}

#[test]
fn an_impossible_number_is_reported_with_its_copy_step_and_field_and_the_checkpoint_stands() {
    let faults: [(fn(&mut Step), _); 3] = [
        (|step| step.rewards[2] = f64::NAN, "reward = NaN"),
        (|step| step.observations.observation(2).floats(0)[0] = 1e300f64 as f32, "obs[0] = inf"),
        (|step| step.final_observations.observation(2).floats(0)[0] = f32::NAN, "obs[0] = NaN"),
    ];

    for (spoil, field) in faults {
        let folder = tempfile::tempdir().unwrap();
        let config =
            config("env.id=probe; env.n_envs=4; algo.n_steps=50; checkpoint.every_steps=200");
        let mut agent = Agent::new(config, &mut Spoiling(spoil)).unwrap();
        agent.record_to(&folder).unwrap();

        let message = agent.train().unwrap_err().to_string();
        assert!(
            ["copy 2", "step 137", field].iter().all(|part| message.contains(part)),
            "{message}"
        );
        drop(agent);
        assert_eq!(
            Agent::resume(&folder, Default::default(), &mut Spoiling(spoil)).unwrap().steps(),
            400
        );
    }
}

#[test]
fn an_absurd_learning_rate_is_reported_as_divergence() {
    for env in ["CartPole-v1", "Pendulum-v1"] {
        let config = config(&format!("env.id={env}; algo.learning_rate=1e6; steps=2048"));
        let error = Agent::new(config, &mut NativeEnvironments).unwrap().train().unwrap_err();
        assert!(
            matches!(&error, Error::Training(message) if message.contains("diverged")),
            "{error}"
        );
    }
}

#[test]
fn evaluating_an_endless_environment_stops_at_a_cap_and_says_so() {
    let settings = "env.id=probe; steps=64; algo.n_steps=64; eval={episodes=3, max_steps=500}";
    let mut agent = trained_on(&mut Probe::default().environments(), settings);

    assert_eq!(agent.metrics().get("eval/capped_episodes"), Some(3.0));
    assert_eq!(agent.eval_return(), Some(500.0));
    assert!(agent.take_notices()[0].contains("eval.max_steps"));
}
