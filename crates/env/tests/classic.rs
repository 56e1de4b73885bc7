//! The classic control tasks against steps recorded from Gymnasium.

use rollick_env::classic::{Acrobot, CartPole, MountainCar, MountainCarContinuous, Pendulum};
use rollick_env::{Batch, Simulation};

/// An id, a state and an action, then the observation, reward and termination that followed.
type Recorded = (String, Vec<f64>, f32, Vec<f32>, f64, bool);

fn assert_matches<const N: usize>(id: &str, simulation: impl Simulation<State = [f64; N]>) {
    let recorded: Vec<Recorded> =
        serde_json::from_str(include_str!("data/gymnasium_steps.json")).unwrap();
    let recorded: Vec<_> = recorded.into_iter().filter(|row| row.0 == id).collect();
    assert!(recorded.len() >= 40);

    for (_, start, action, expected, reward, terminated) in recorded {
        let mut state = start.clone().try_into().unwrap();
        let transition = simulation.step(&mut state, &[action], &mut rollick_state::stream(0, ""));
        let mut batch = Batch::zeros(&simulation.spaces().observation, 1);
        simulation.observe(&state, batch.observation(0));

        assert_eq!(transition.terminated, terminated, "from {start:?}");
        assert!((transition.reward - reward).abs() < 1e-6, "from {start:?}");
        for (ours, theirs) in batch.observation(0).floats(0).iter().zip(expected) {
            assert!(
                (ours - theirs).abs() < 1e-6 * theirs.abs().max(1.0),
                "{ours} but {theirs} from {start:?}"
            );
        }
    }
}

#[test]
fn cart_pole_steps_like_gymnasium() {
    assert_matches("CartPole-v1", CartPole);
}

#[test]
fn pendulum_steps_like_gymnasium() {
    assert_matches("Pendulum-v1", Pendulum);
}

#[test]
fn acrobot_steps_like_gymnasium() {
    assert_matches("Acrobot-v1", Acrobot);
}

#[test]
fn both_mountain_cars_step_like_gymnasium() {
    assert_matches("MountainCar-v0", MountainCar);
    assert_matches("MountainCarContinuous-v0", MountainCarContinuous);
}
