//! The environments with levels, tasks and symmetries.

use std::collections::BTreeSet;

use rand::RngExt;
use rollick_env::classic::{Acrobot, CartPole, Pendulum};
use rollick_env::games::Catch;
use rollick_env::solved::Lqr;
use rollick_env::{Batch, Joined, Native, Outcome, Simulation, Step, VectorEnv};
use rollick_state::stream;

fn make(id: &str, values: &[u32], copies: usize) -> (Box<dyn VectorEnv>, Step) {
    let mut env = Native::find(id).unwrap().make_with(values, copies, None, 1);
    let mut step = Step::new(&*env);
    env.reset(&Vec::from_iter(0..copies as u64), &mut step.observations).unwrap();
    (env, step)
}

fn first_images(id: &str, values: &[u32]) -> BTreeSet<Vec<u8>> {
    make(id, values, 200).1.observations.views().map(|view| view.bytes(0).to_vec()).collect()
}

#[test]
fn a_number_fixes_a_level_and_a_palette() {
    let (training, others) =
        (first_images("Levels-v0", &[5, 0]), first_images("Levels-v0", &[5, 4]));
    assert_eq!((training.len(), training.intersection(&others).count()), (5, 1));

    let colours = |values| {
        let images = first_images("LevelsColour-v0", values);
        images
            .iter()
            .flat_map(|image| image.chunks(12).map(<[u8]>::to_vec))
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(colours(&[1_000, 0, 2, 0]).len(), 8);
    assert!(colours(&[1_000, 0, 2, 0]).is_disjoint(&colours(&[1_000, 0, 5, 2])));
}

#[test]
fn a_player_who_reads_the_image_reaches_every_goal_in_the_fewest_steps() {
    for level in 0..100 {
        let (mut env, mut step) = make("Levels-v0", &[1, level], 1);
        let lit = |step: &Step, channel: usize| -> Vec<_> {
            (0..49)
                .filter(|cell| step.observations.view(0).floats(0)[3 * cell + channel] == 1.0)
                .collect()
        };
        let beside = |cell: usize| {
            let (row, column) = (cell / 7, cell % 7);
            [(row > 0, -7), (column < 6, 1), (row < 6, 7), (column > 0, -1)].map(
                |(is_inside, shift)| if is_inside { cell.wrapping_add_signed(shift) } else { cell },
            )
        };

        let (walls, mut distances) = (lit(&step, 2), [99; 49]);
        distances[lit(&step, 1)[0]] = 0;
        for cell in (0..49).cycle().take(49 * 49).filter(|cell| !walls.contains(cell)) {
            distances[cell] = beside(cell)
                .iter()
                .fold(distances[cell], |best, &next| best.min(distances[next] + 1));
        }
        for left in (0..distances[lit(&step, 0)[0]]).rev() {
            let action =
                beside(lit(&step, 0)[0]).iter().position(|&next| distances[next] == left).unwrap();
            env.step(&[action as f32], &mut step).unwrap();
            assert_eq!(
                (step.rewards[0], step.outcomes[0] == Outcome::Terminated),
                (f64::from(left == 0), left == 0)
            );
        }
    }
}

#[test]
fn joined_tasks_keep_their_own_goals_and_reports() {
    let mut env = Joined::new([0, 1, 2].map(|task| make("Goals-v0", &[task], 2).0).into());
    let mut step = Step::new(&env);
    env.reset(&[0; 6], &mut step.observations).unwrap();
    for age in 0..100 {
        env.step(&[if age < 30 { 5.0 } else { 0.0 }, 0.0].repeat(6), &mut step).unwrap();
    }

    let distances = [0.0, 0.0, 18f64.sqrt(), 18f64.sqrt(), 6.0, 6.0];
    assert!(
        step.rewards
            .iter()
            .zip(distances)
            .all(|(reward, distance)| (reward + distance).abs() < 1e-5)
    );
    assert!((step.final_observations.view(5).floats(0)[0] - 3.0).abs() < 1e-5);
    let successes =
        step.reports.iter().filter(|report| report.key == "is_success" && report.value == 1.0);
    assert_eq!(
        (successes.map(|report| report.copy).collect::<Vec<_>>(), step.reports[11].copy),
        (vec![0, 1], 5)
    );
}

/// Plays from a state and from its mirror image, with the maps that the environment declares.
fn assert_symmetric<S: Simulation>(id: &str, simulation: S, mirror: fn(S::State) -> S::State) {
    let (symmetry, mut random) = (Native::find(id).unwrap().symmetry.unwrap(), stream(0, "test"));
    let seen = |state: &S::State| {
        let mut batch = Batch::zeros(&simulation.spaces().observation, 1);
        simulation.observe(state, batch.observation(0));
        match symmetry.flips_images {
            true => batch.view(0).bytes(0).iter().map(|&pixel| f32::from(pixel)).collect(),
            false => batch.view(0).floats(0).to_vec(),
        }
    };

    let mut state = simulation.start(&mut random);
    let mut twin = mirror(state);
    for _ in 0..9 {
        let (action, mirrored) = match symmetry.action_order {
            [] => Some(random.random_range(-1.0..1.0f32))
                .map(|x| (x, x * symmetry.action_signs[0] as f32))
                .unwrap(),
            order => Some(random.random_range(0..order.len()))
                .map(|a| (a as f32, order[a] as f32))
                .unwrap(),
        };
        let (own, other) = (
            simulation.step(&mut state, &[action], &mut random),
            simulation.step(&mut twin, &[mirrored], &mut random),
        );
        assert!(
            (own.reward - other.reward).abs() < 1e-9 && own.terminated == other.terminated,
            "{id}"
        );

        let mut expected = seen(&state);
        expected.chunks_mut(7).filter(|_| symmetry.flips_images).for_each(<[f32]>::reverse);
        expected
            .iter_mut()
            .zip(symmetry.observation_signs)
            .for_each(|(x, &sign)| *x *= sign as f32);
        assert!(expected.iter().zip(seen(&twin)).all(|(a, b)| (a - b).abs() < 1e-5), "{id}");
    }
}

#[test]
fn each_declared_symmetry_is_true() {
    assert_symmetric("CartPole-v1", CartPole, |state| state.map(|x| -x));
    assert_symmetric("Pendulum-v1", Pendulum, |state| state.map(|x| -x));
    assert_symmetric("Acrobot-v1", Acrobot, |state| state.map(|x| -x));
    assert_symmetric("Lqr-v0", Lqr, |x| -x);
    assert_symmetric("Catch-v0", Catch { columns: [0, 2] }, |[row, ball, paddle]| {
        [row, 6 - ball, 6 - paddle]
    });
}
