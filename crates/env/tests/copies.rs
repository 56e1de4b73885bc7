//! Time limits, restarts and snapshots of native copies.

use std::sync::Mutex;
use std::thread::ThreadId;
use std::time::Duration;

use rand::RngExt;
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

/// Slow enough to be shared among threads, with masks, reports and endings of both kinds.
#[derive(Clone)]
struct Dice;

impl Simulation for Dice {
    type State = u32;

    fn spaces(&self) -> Spaces {
        Spaces { observation: Space::discrete(6), action: Space::discrete(2) }
    }

    fn start(&self, random: &mut Random) -> u32 {
        random.random_range(0..6)
    }

    fn step(&self, face: &mut u32, action: &[f32], random: &mut Random) -> Transition {
        std::thread::sleep(Duration::from_micros(20));
        THREADS.lock().unwrap().push(std::thread::current().id());
        *face = self.start(random);
        Transition { reward: f64::from(action[0]) + f64::from(*face), terminated: *face == 0 }
    }

    fn observe(&self, &face: &u32, mut observation: Observation<'_>) {
        observation.floats(0)[0] = face as f32;
        if face == 5 {
            observation.mask(2)[0] = 0;
        }
    }

    fn report(&self, &face: &u32, report: &mut dyn FnMut(&str, f64)) {
        report("face", face.into());
    }
}

static THREADS: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());

#[test]
fn slow_copies_move_to_threads_and_step_as_before() {
    let mut runs = [1, 3].map(|threads| {
        let mut env = Copies::new(Dice, 13, Some(4)).on_threads(threads);
        let mut step = Step::new(&env);
        env.reset(&Vec::from_iter(0..13), &mut step.observations).unwrap();
        (env, step)
    });
    let actions: Vec<_> = (0..13).map(|copy| (copy % 2) as f32).collect();
    for _ in 0..100 {
        runs.iter_mut().for_each(|(env, step)| env.step(&actions, step).unwrap());
        assert_eq!(runs[0].1, runs[1].1);
    }
    assert!(THREADS.lock().unwrap().iter().any(|&id| id != std::thread::current().id()));
}
