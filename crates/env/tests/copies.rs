//! Time limits, restarts and snapshots of native copies.

use rollick_env::{
    Copies, Native, Observation, Outcome, Simulation, Space, Spaces, Step, Transition, VectorEnv,
};
use rollick_state::Random;

/// Shows its step count, and terminates when the action is 1.
struct Counter;

impl Simulation for Counter {
    type State = f32;

    fn spaces(&self) -> Spaces {
        Spaces { observation: Space::floats(&[0.0], &[9.0]), action: Space::discrete(2) }
    }

    fn start(&self, _: &mut Random) -> f32 {
        0.0
    }

    fn step(&self, count: &mut f32, action: &[f32], _: &mut Random) -> Transition {
        *count += 1.0;
        Transition { reward: 1.0, terminated: action[0] == 1.0 }
    }

    fn observe(&self, count: &f32, mut observation: Observation<'_>) {
        observation.floats(0)[0] = *count;
    }
}

#[test]
fn an_ending_reports_the_true_last_observation_and_termination_beats_the_limit() {
    let mut env = Copies::new(Counter, 3, Some(2));
    let mut step = Step::new(&env);
    env.reset(&[0, 1, 2], &mut step.observations).unwrap();
    env.step(&[0.0, 0.0, 1.0], &mut step).unwrap();
    env.step(&[0.0, 1.0, 0.0], &mut step).unwrap();

    assert_eq!(step.outcomes, [Outcome::Truncated, Outcome::Terminated, Outcome::Continued]);
    assert_eq!(
        [0, 1].map(|copy| step.final_observations.observation(copy).floats(0)[0]),
        [2.0, 2.0]
    );
    assert_eq!(
        [0, 1, 2].map(|copy| step.observations.observation(copy).floats(0)[0]),
        [0.0, 0.0, 1.0]
    );
}

#[test]
fn every_native_environment_continues_exactly_from_a_snapshot() {
    for native in Native::ALL {
        let (mut original, mut restored) = (native.make(2, Some(30)), native.make(2, Some(30)));
        original.spaces().observation.validate("obs").unwrap();
        original.spaces().action.validate("action").unwrap();

        let (mut ours, mut theirs) = (Step::new(&*original), Step::new(&*restored));
        original.reset(&[7, 8], &mut ours.observations).unwrap();
        (0..17).for_each(|_| original.step(&[0.0, 1.0], &mut ours).unwrap());
        restored.restore(&original.save().unwrap()).unwrap();

        for _ in 0..100 {
            original.step(&[1.0, 0.0], &mut ours).unwrap();
            restored.step(&[1.0, 0.0], &mut theirs).unwrap();
            assert_eq!(
                (&ours.observations, &ours.outcomes),
                (&theirs.observations, &theirs.outcomes)
            );
        }
    }
}
