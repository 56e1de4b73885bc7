//! Trees of observations and actions.

use rollick::env::{Batch, Observation, Simulation, Space, Spaces, Transition};
use rollick::{Agent, Random, Simulated};
use rollick_env::classic::CartPole;

use crate::probe::{Probe, mixed_actions};
use crate::{bits, config, trained_on};

const BANDIT: &str = "env.id=bandit; steps=20k; env.n_envs=16; algo.n_steps=16; network.hidden=[];
    algo.learning_rate={linear=[1e-2, 0]}";

fn best_action(action: Space, reward: fn(f32, &[f32]) -> f64) -> Vec<f32> {
    let probe = Probe { action, reward, terminates_at: 1.0, ..Probe::default() };
    trained_on(&mut probe.environments(), BANDIT)
        .policy()
        .act(&Probe::observation(1.0), &mut Default::default())
        .unwrap()
        .to_vec()
}

fn distance(action: &[f32], target: &[f32]) -> f64 {
    action.iter().zip(target).map(|(a, b)| f64::from(a - b).abs()).sum()
}

#[test]
fn mixed_actions_each_find_their_optimum() {
    const BEST: [f32; 6] = [-1.0, 6.0, 1.0, 0.0, 0.5, -1.5];
    let action = best_action(mixed_actions(), |_, action| -distance(action, &BEST));
    assert!(distance(&action, &BEST) < 0.1, "{action:?}");
}

#[test]
fn bounds_of_any_scale_and_of_zero_width_are_searched_and_respected() {
    let action = best_action(Space::floats(&[0.0, -10.0, 3.0], &[0.1, 30.0, 3.0]), |_, action| {
        assert!(
            (0.0..=0.1).contains(&action[0])
                && (-10.0..=30.0).contains(&action[1])
                && action[2] == 3.0
        );
        -distance(&[action[0] / 0.1, action[1] / 40.0], &[0.8, 25.0 / 40.0])
    });
    assert!((action[0] - 0.08).abs() < 0.003 && (action[1] - 25.0).abs() < 1.0, "{action:?}");
}

#[test]
fn bounds_that_mean_unbounded_are_not_used_as_a_scale() {
    let space = Space::floats(
        &[f32::NEG_INFINITY, 0.0, f32::MIN],
        &[f32::INFINITY, f32::INFINITY, f32::MAX],
    );
    let action = best_action(space, |_, action| -distance(action, &[1.0; 3]));
    assert!(distance(&action, &[1.0; 3]) < 0.15, "{action:?}");
}

#[test]
fn samples_come_as_often_as_their_probabilities_say() {
    let probe = Probe {
        action: Space::discrete(3),
        reward: |_, a| a[0].into(),
        terminates_at: 1.0,
        ..Probe::default()
    };
    let mut agent = trained_on(&mut probe.environments(), &format!("{BANDIT}; steps=512"));
    let (observation, mut random) = (Probe::observation(1.0), rollick_state::stream(0, "test"));

    let mut counts = [0.0; 3];
    for _ in 0..40_000 {
        counts[agent.policy().sample(&observation, &mut Default::default(), &mut random).unwrap()[0]
            as usize] += 1.0;
    }
    assert!(counts[2] > 1.5 * counts[0]);
    for (action, count) in counts.iter().enumerate() {
        let probability =
            agent.policy().log_prob(&observation, &Default::default(), &[action as f32]).unwrap()
                [0]
            .exp();
        assert!((count / 40_000.0 - probability).abs() < 0.01, "{counts:?}");
    }
}

#[test]
fn one_observation_and_its_action_are_in_a_dicts_own_order() {
    #[derive(Clone)]
    struct Unsorted;

    impl Simulation for Unsorted {
        type State = f32;

        fn spaces(&self) -> Spaces {
            let floats = |len| Space::floats(&vec![-1.0; len], &vec![1.0; len]);
            let space = Space::Dict([("z".into(), floats(1)), ("a".into(), floats(2))].into());
            Spaces { observation: space.clone(), action: space }
        }

        fn start(&self, _: &mut Random) -> f32 {
            0.0
        }

        fn step(&self, _: &mut f32, _: &[f32], _: &mut Random) -> Transition {
            Transition { reward: 0.0, terminated: true }
        }

        fn observe(&self, _: &f32, _: Observation<'_>) {}
    }

    let mut agent = Agent::new(config("env.id=unsorted"), &mut Simulated(Unsorted)).unwrap();
    let mut batch = Batch::zeros(&Unsorted.spaces().observation, 1);
    batch.observation(0).floats(0).copy_from_slice(&[0.2, 0.3]);
    batch.observation(0).floats(1).copy_from_slice(&[0.1]);

    let policy = agent.policy();
    let sorted = policy.act(&batch, &mut Default::default()).unwrap().to_vec();
    let flat = policy.act_on(&[0.1, 0.2, 0.3], &mut Default::default()).unwrap();
    assert_eq!(flat, [sorted[2], sorted[0], sorted[1]]);
}

/// CartPole seen as positions then velocities, either as one vector or as a Dict.
#[derive(Clone)]
pub struct Regrouped {
    pub as_dict: bool,
    pub scales: [f64; 2],
}

impl Simulation for Regrouped {
    type State = [f64; 4];

    fn spaces(&self) -> Spaces {
        let floats = |len| Space::floats(&vec![f32::NEG_INFINITY; len], &vec![f32::INFINITY; len]);
        let dict = Space::dict([("velocities", floats(2)), ("positions", floats(2))]);
        Spaces { observation: if self.as_dict { dict } else { floats(4) }, ..CartPole.spaces() }
    }

    fn start(&self, random: &mut Random) -> [f64; 4] {
        CartPole.start(random)
    }

    fn step(&self, state: &mut [f64; 4], action: &[f32], random: &mut Random) -> Transition {
        CartPole.step(state, action, random)
    }

    fn observe(&self, state: &[f64; 4], mut observation: Observation<'_>) {
        for (index, source) in [0, 2, 1, 3].into_iter().enumerate() {
            let (leaf, place) = if self.as_dict { (index / 2, index % 2) } else { (0, index) };
            observation.floats(leaf)[place] = (state[source] * self.scales[index / 2]) as f32;
        }
    }
}

#[test]
fn a_dict_of_vectors_trains_exactly_like_their_concatenation() {
    let weights = |as_dict| {
        bits(&mut trained_on(
            &mut Simulated(Regrouped { as_dict, scales: [1.0; 2] }),
            "env.id=x; steps=4096",
        ))
    };
    assert_eq!(weights(true), weights(false));
}

#[test]
fn a_policy_refuses_observations_that_it_cannot_read() {
    let mut agent =
        Agent::new(config("env.id=CartPole-v1"), &mut rollick::NativeEnvironments).unwrap();
    assert!(
        agent
            .policy()
            .act(&Probe::observation(0.0), &mut Default::default())
            .unwrap_err()
            .to_string()
            .contains("Box([4])")
    );

    let mut agent =
        Agent::new(config("env.id=probe"), &mut Probe::default().environments()).unwrap();
    assert!(
        agent
            .policy()
            .act(&Probe::observation(f32::NAN), &mut Default::default())
            .unwrap_err()
            .to_string()
            .contains("obs[0] = NaN")
    );
}
