//! The actions and observations that each algorithm takes or refuses.

use std::sync::Arc;

use rollick::env::{Batch, DType, Kind, Leaf, Observation, Simulation, Space, Spaces, Transition};
use rollick::{Agent, Random, Simulated};

use super::{ALGORITHMS, action, bandit_solvers, brisk, probe_for, thorough};
use crate::probe::{Probe, mixed_actions};
use crate::walk::{Recording, Walk};
use crate::{refusal, trained, trained_on};

fn bandit(action: Space, reward: fn(f32, &[f32]) -> f64) -> Simulated<Probe> {
    Probe { action, reward, terminates_at: 1.0, ..Probe::default() }.environments()
}

fn multi_binary() -> Space {
    Space::Leaf(Leaf { dtype: DType::Int8, shape: vec![2, 3], kind: Kind::Binary })
}

fn multi_discrete() -> Space {
    let kind = Kind::Choice { counts: vec![2, 3, 4, 1], starts: vec![1, 0, -2, 5] };
    Space::Leaf(Leaf { dtype: DType::Int64, shape: vec![2, 2], kind })
}

#[test]
fn a_wrong_action_space_is_refused_with_an_algorithm_that_fits() {
    for algo in ALGORITHMS {
        let other = probe_for(if algo == "dqn" { "sac" } else { "dqn" }).action;
        for space in [other, multi_binary(), multi_discrete(), mixed_actions()] {
            let mut task = bandit(space, |_, _| 0.0);
            let message = refusal(&mut task, &brisk(algo));
            assert!(message.starts_with("algo.name"), "{message}");

            let advice = message.rsplit_once("; use ").expect(&message).1.replace(" or ", ", ");
            for fitting in advice.split(", ") {
                trained_on(&mut task, &format!("env.id=probe; steps=1; algo.name={fitting}"));
            }
        }
    }
}

#[test]
fn bounds_of_any_scale_and_of_zero_width_are_searched_and_respected() {
    let mut task = bandit(Space::floats(&[0.0, -10.0, 3.0], &[0.1, 30.0, 3.0]), |_, a| {
        assert!((0.0..=0.1).contains(&a[0]) && (-10.0..=30.0).contains(&a[1]) && a[2] == 3.0);
        -f64::from(((a[0] - 0.08) / 0.05).powi(2) + ((a[1] - 25.0) / 20.0).powi(2))
    });
    for algo in bandit_solvers() {
        let best = action(&mut trained_on(&mut task, &thorough(algo)), 1.0);
        assert!((best[0] - 0.08).abs() < 0.004 && (best[1] - 25.0).abs() < 1.6, "{algo}: {best:?}");
    }
}

#[test]
fn a_missing_bound_stops_the_run_until_the_setting_supplies_it() {
    let ranges = [(f32::NEG_INFINITY, f32::INFINITY), (0.0, f32::INFINITY), (f32::MIN, f32::MAX)];
    for algo in bandit_solvers() {
        for (low, high) in ranges {
            let mut task = bandit(Space::floats(&[low], &[high]), |_, action| {
                assert!((0.0..=4.0).contains(&action[0]));
                -f64::from(action[0] - 3.0).powi(2) / 4.0
            });
            assert!(refusal(&mut task, &brisk(algo)).starts_with("network.action_bounds"));

            let settings = format!("{}; network.action_bounds=[0, 4]", thorough(algo));
            let best = action(&mut trained_on(&mut task, &settings), 1.0)[0];
            assert!((best - 3.0).abs() < 0.2, "{algo}: {best}");
        }
    }
}

#[test]
fn dqn_keeps_a_discrete_spaces_start() {
    let kind = Kind::Choice { counts: vec![3], starts: vec![-1] };
    let mut task = bandit(Space::Leaf(Leaf { dtype: DType::Int8, shape: vec![], kind }), |_, a| {
        assert!([-1.0, 0.0, 1.0].contains(&a[0]));
        -f64::from(a[0])
    });
    assert_eq!(action(&mut trained_on(&mut task, &brisk("dqn")), 1.0), [-1.0]);
}

/// One step that pays the last bit of a 2×3 grid, plus the third number of a 2×2 one.
#[derive(Clone)]
struct Grids(Space);

impl Simulation for Grids {
    type State = [f32; 2];

    fn spaces(&self) -> Spaces {
        let observation = Space::Tuple(vec![multi_binary(), multi_discrete()]);
        Spaces { observation, action: self.0.clone() }
    }

    fn start(&self, random: &mut Random) -> [f32; 2] {
        [0..2, -2..2].map(|range| rand::RngExt::random_range(random, range) as f32)
    }

    fn step(&self, state: &mut [f32; 2], _: &[f32], _: &mut Random) -> Transition {
        Transition { reward: (state[0] + state[1]).into(), terminated: true }
    }

    fn observe(&self, &[bit, number]: &[f32; 2], mut observation: Observation<'_>) {
        observation.floats(0).copy_from_slice(&[0.0, 1.0, 0.0, 0.0, 1.0, bit]);
        observation.floats(1).copy_from_slice(&[2.0, 0.0, number, 5.0]);
    }
}

#[test]
fn observations_of_any_rank_pass_through_replay() {
    for algo in ALGORITHMS {
        let grids = Grids(probe_for(algo).action);
        let mut agent = trained_on(&mut Simulated(grids.clone()), &brisk(algo));

        for state in [[0.0, -2.0], [1.0, -2.0], [1.0, 1.0]] {
            let mut batch = Batch::zeros(&grids.spaces().observation, 1);
            grids.observe(&state, batch.observation(0));
            let value = agent.policy().value(&batch, &Default::default()).unwrap()[0];
            assert!((value - state[0] - state[1]).abs() < 0.05, "{algo}: {value} at {state:?}");
        }
    }
}

#[test]
fn dqn_never_takes_an_illegal_action() {
    // The walk itself asserts that, in the warm-up, while exploring and in evaluation.
    let walk = Walk { action: Space::discrete(3), has_image: false, has_masks: true };
    for more in ["algo.exploration_final_eps=0.5", "algo.noisy=true", "network.memory.size=4"] {
        let mut recording = Recording { walk: walk.clone(), events: Arc::default() };
        let settings = format!("{}; steps=600; eval.deterministic=false; {more}", brisk("dqn"));
        assert!(trained_on(&mut recording, &settings).eval_return().is_some());
    }
}

fn score(agent: Agent) -> f64 {
    agent.eval_return().unwrap()
}

#[test]
fn dqn_learns_from_an_image() {
    let settings = "env.id=Catch-v0; steps=6000; eval={every_steps=1e6, episodes=200}; algo.name=dqn; algo.gamma=0.9;
        algo.learning_rate={linear=[3e-3, 0]}; algo.target_update_interval=100; algo.train_freq=2";
    assert!(score(trained(settings)) > 0.9);
}

#[test]
fn memory_recalls_a_cue_in_every_algorithm_that_takes_it() {
    let task = "steps=3000; eval={every_steps=1e6, episodes=200}; algo.learning_starts=1000; algo.train_freq=2;
        algo.learning_rate=5e-3";
    for algo in ALGORITHMS.into_iter().filter(|&algo| algo != "td7") {
        let env = if algo == "dqn" { "Cue-v0" } else { "CueContinuous-v0" };
        let batch = if algo == "rdpg" { 16 } else { 144 };
        let memory =
            format!("network.memory={{size=12, sequence_length=9}}; algo.batch_size={batch}");
        let settings = format!("{}; network.activation=relu", brisk(algo));
        let score = score(trained(&format!("{settings}; {task}; env.id={env}; {memory}")));
        assert!(score > 0.8, "{algo}: {score}");
    }
}
