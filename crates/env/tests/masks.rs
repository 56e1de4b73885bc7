//! Action masks on their way from a simulation to the caller.

use rollick_env::{
    Batch, Copies, DType, FrameStack, Kind, Leaf, Observation, Simulation, Space, Spaces, Step,
    Transition, Unmasked, VectorEnv,
};
use rollick_state::Random;

/// Adds each action to a sum, and ends at 2. It offers no mask at 0, and else forbids the sum.
struct Sum;

impl Simulation for Sum {
    type State = u8;

    fn spaces(&self) -> Spaces {
        Spaces { observation: Space::floats(&[0.0], &[2.0]), action: Space::discrete(3) }
    }

    fn start(&self, _: &mut Random) -> u8 {
        0
    }

    fn step(&self, sum: &mut u8, action: &[f32], _: &mut Random) -> Transition {
        *sum += action[0] as u8;
        Transition { reward: 0.0, terminated: *sum == 2 }
    }

    fn observe(&self, &sum: &u8, mut observation: Observation<'_>) {
        observation.floats(0)[0] = sum.into();
        if sum > 0 {
            observation.mask(3)[usize::from(sum)] = 0;
        }
    }
}

fn copies() -> Box<dyn VectorEnv> {
    Box::new(Copies::new(Sum, 2, None))
}

/// The step after which the first copy has restarted, and the second has the sum 1.
fn second_step(env: &mut dyn VectorEnv) -> Step {
    let mut step = Step::new(env);
    env.reset(&[0, 1], &mut step.observations).unwrap();
    assert_eq!(step.observations.masks(), None);

    env.step(&[1.0, 0.0], &mut step).unwrap();
    env.step(&[1.0, 1.0], &mut step).unwrap();
    step
}

#[test]
fn a_mask_has_a_flag_for_each_category_and_two_for_each_bit() {
    let choices = Kind::Choice { counts: vec![3, 4], starts: vec![-1, 5] };
    let space = Space::Tuple(vec![
        Space::Leaf(Leaf { dtype: DType::Int64, shape: vec![2], kind: choices }),
        Space::floats(&[0.0], &[1.0]),
        Space::Leaf(Leaf { dtype: DType::Int8, shape: vec![5], kind: Kind::Binary }),
        Space::booleans(&[2, 3]),
    ]);
    assert_eq!(space.mask_width(), 7 + 10 + 12);
}

#[test]
fn each_observation_has_its_own_mask_with_or_without_stacked_frames() {
    for mut env in [copies(), Box::new(FrameStack::new(copies(), 3))] {
        let step = second_step(&mut *env);
        assert_eq!(step.observations.masks().unwrap(), [1, 1, 1, 1, 0, 1]);
        assert_eq!(step.final_observations.masks().unwrap()[..3], [1, 1, 0]);
    }
}

#[test]
fn masks_and_their_absence_are_restored_and_copied() {
    let masked = second_step(&mut *copies()).observations;
    let plain = Batch::zeros(&Sum.spaces().observation, 2);

    let mut batch = plain.clone();
    batch.restore(&masked.save()).unwrap();
    assert_eq!(batch, masked);
    batch.copy_from(&plain, 1);
    assert_eq!(batch.masks().unwrap(), [1; 6]);
    batch.restore(&plain.save()).unwrap();
    assert_eq!(batch.masks(), None);
}

#[test]
fn an_unmasked_environment_offers_none() {
    let step = second_step(&mut Unmasked(copies()));
    assert_eq!((step.observations.masks(), step.final_observations.masks()), (None, None));
}
