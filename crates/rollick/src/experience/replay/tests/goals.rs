//! New goals, against episodes whose achieved goal tells the episode and the step.

use std::collections::BTreeSet;

use rollick_env::{Batch, Copies, GoalOutcomes, Observation, Simulation, Space, Spaces, Step};
use rollick_env::{Transition, Values, VectorEnv};
use rollick_state::{Random, stream};

use super::session::plain_shape;
use crate::experience::{GoalSelection, Minibatch, Relabelling, Replay, ReplayShape};
use crate::learning::valid;

const LENGTH: f32 = 7.0;
const GAMMA: f32 = 0.5;

/// An episode's achieved goals count up from a random hundred. It desires −1, and pays 100 a step.
struct Count;

impl Simulation for Count {
    type State = f32;

    fn spaces(&self) -> Spaces {
        let goal = |key: &str| (key.to_owned(), Space::floats(&[-1.0], &[1e6]));
        let observation = Space::Dict([goal("achieved_goal"), goal("desired_goal")].into());
        Spaces { observation, action: Space::discrete(2) }
    }

    fn start(&self, random: &mut Random) -> f32 {
        100.0 * rand::RngExt::random_range(random, 0..9_000) as f32
    }

    fn step(&self, count: &mut f32, _: &[f32], _: &mut Random) -> Transition {
        *count += 1.0;
        Transition { reward: 100.0, terminated: *count % 100.0 == LENGTH }
    }

    fn observe(&self, &count: &f32, mut observation: Observation<'_>) {
        observation.floats(0)[0] = count;
        observation.floats(1)[0] = -1.0;
    }
}

fn floats(values: &Values) -> &[f32] {
    bytemuck::cast_slice(values.as_bytes())
}

/// A minibatch of rings that have wrapped round. A step costs 1, unless it achieves its goal.
fn relabelled(shape: ReplayShape, selection: GoalSelection, recomputes_endings: bool) -> Minibatch {
    let mut env = Copies::new(Count, 2, None);
    let observation = env.spaces().observation.clone();
    let mut step = Step::new(&env);
    let common = ReplayShape { capacity: 50, copies: 2, gamma: GAMMA, mask_width: 0, ..shape };
    let mut replay = Replay::new(ReplayShape { observation, action_width: 1, ..common });

    env.reset(&[1, 2], &mut step.observations).unwrap();
    replay.begin(&step.observations);
    for _ in 0..10 * LENGTH as usize {
        env.step(&[0.0; 2], &mut step).unwrap();
        replay.record(&[0.0; 2], &[100.0; 2], &[0.0; 2], &step);
    }

    let (mut random, mut batch) = (stream(0, "test"), Minibatch::default());
    let mut changed = Relabelling::new([0, 1]);
    replay.sample(&mut random, 2_000, 0.0, &mut batch);
    replay.change_goals(&mut random, (selection, 0.8), &mut batch, &mut changed);

    let [achieved, desired] = changed.goals(&batch).unwrap();
    let hits = Vec::from_iter(floats(&achieved).iter().zip(floats(&desired)).map(|(a, b)| a == b));
    let rewards = hits.iter().map(|&hit| f32::from(hit) - 1.0).collect();
    let outcomes = GoalOutcomes { rewards, terminated: recomputes_endings.then_some(hits) };
    replay.change_returns(&changed, &outcomes, &mut batch);
    batch
}

/// The newest frame's achieved goal, and the desired one, which all frames must share.
fn goals_at(observations: &Batch, row: usize) -> (f32, f32) {
    let [achieved, desired] = [0, 1]
        .map(|leaf| &floats(&observations.leaves()[leaf])[observations.span(leaf, row..row + 1)]);
    assert!(desired.iter().all(|goal| *goal == desired[0]));
    (achieved[achieved.len() - 1], desired[0])
}

#[test]
fn each_selection_reaches_just_the_steps_that_it_names() {
    let pairs = |keep: fn(u32, u32) -> bool| -> BTreeSet<_> {
        let all = (0..7).flat_map(|step| (1..=7).map(move |goal| (step, goal)));
        all.filter(|&(step, goal)| keep(step, goal)).collect()
    };
    for (selection, expected) in [
        (GoalSelection::Future, pairs(|step, goal| goal > step)),
        (GoalSelection::Final, pairs(|_, goal| goal == 7)),
        (GoalSelection::Episode, pairs(|_, _| true)),
    ] {
        let batch = relabelled(plain_shape(), selection, false);
        let all = valid(&batch.rows).map(|row| goals_at(&batch.observations, row));
        let changed = Vec::from_iter(all.filter(|&(_, goal)| goal >= 0.0));
        assert!((1_540..1_660).contains(&changed.len()), "four in five of 2,000");

        let changed = changed.iter().map(|&(now, goal)| (now as u32, goal as u32));
        assert!(changed.clone().all(|(now, goal)| now / 100 == goal / 100), "of one episode");
        let found = BTreeSet::from_iter(changed.map(|(now, goal)| (now % 100, goal % 100)));
        assert_eq!(found, expected, "{selection:?}");
    }
}

#[test]
fn returns_follow_from_the_new_goal_with_any_steps_frames_and_sequences() {
    let cases = [(1, 1, 1), (3, 1, 1), (3, 2, 1), (2, 1, 4)];
    for ((n_steps, frame_stack, sequence_length), recomputes) in
        cases.into_iter().flat_map(|case| [(case, false), (case, true)])
    {
        let state_width = usize::from(sequence_length > 1);
        let shape =
            ReplayShape { n_steps, frame_stack, sequence_length, state_width, ..plain_shape() };
        let batch = relabelled(shape, GoalSelection::Future, recomputes);

        for row in valid(&batch.rows) {
            let (mut count, goal) = goals_at(&batch.observations, row);
            let (mut total, mut discount) = (0.0, 1.0);
            for _ in 0..n_steps {
                if discount > 0.0 && count % 100.0 < LENGTH {
                    count += 1.0;
                    let is_new = goal >= 0.0;
                    total += discount * if is_new { f32::from(count == goal) - 1.0 } else { 100.0 };
                    let ends =
                        if is_new && recomputes { count == goal } else { count % 100.0 == LENGTH };
                    discount *= if ends { 0.0 } else { GAMMA };
                }
            }

            assert_eq!((batch.rewards[row], batch.discounts[row]), (total, discount));
            let next = goals_at(&batch.observations, batch.bootstrap_rows[row] as usize);
            assert!(discount == 0.0 || next == (count, goal));
        }
    }
}
